#include "cli/flags.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "cli/peer_flags.hpp"
#include "io/formats.hpp"
#include "support/nearest_names.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

template <typename Number>
bool parseWhole(const std::string& given, Number& number) {
  const std::string text = asTyped(given);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

/// An unquoted "50 MB", "4 G" or "10 000" is two words, and the second is no path. This also knows units that no flag
/// takes, so that they get a message.
bool continuesAmount(const std::string& word) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"", "k", "m", "g", "t", "ki", "mi", "gi", "ti", "kilo", "mega", "giga", "tera", "kibi", "mebi", "gibi", "tebi"});
  constexpr auto kUnits = std::to_array<std::string_view>(
      {"", "b", "byte", "bit", "mac", "flop", "op", "node", "%", "percent", "thousand", "million", "billion"});
  const std::string text = lowerCase(asTyped(word));
  if (text.empty()) return false;
  const size_t digits = std::min(text.find_first_not_of("0123456789.,"), text.size());
  if (text.starts_with('.') && text.find_first_not_of('.') == std::string::npos) return false;
  const std::string unit = text.substr(digits);
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return std::ranges::any_of(kUnits, [&](std::string_view name) {
      const std::string whole = std::string(prefix) + std::string(name);
      return unit == whole || (!name.empty() && unit == whole + "s");
    });
  });
}

/// Parts "--flag=value" and "-j4".
std::pair<std::string, std::optional<std::string>> splitFlag(const std::string& word) {
  if (word.size() > 2 && word[1] != '-' && std::isdigit(static_cast<unsigned char>(word[2])) != 0)
    return {word.substr(0, 2), word.substr(2)};
  const size_t equals = word.find('=');
  if (equals == std::string::npos) return {word, std::nullopt};
  return {word.substr(0, equals), word.substr(equals + 1)};
}

std::string longNameOf(const std::string& names) { return names.substr(names.rfind(',') + 1); }

}  // namespace

void Flags::toggle(std::string names, std::string help, std::function<void()> handle) {
  value(std::move(names), {}, std::move(help), [handle = std::move(handle)](const std::string&) { handle(); });
}

void Flags::toggle(std::string names, std::string help, bool& target) {
  toggle(std::move(names), std::move(help), [&target] { target = true; });
}

void Flags::value(std::string names, std::string placeholder, std::string help, Handler handle) {
  list(std::move(names), std::move(placeholder), std::move(help), {}, std::move(handle));
}

void Flags::amount(std::string names, std::string placeholder, std::string help, Handler handle) {
  value(std::move(names), std::move(placeholder), std::move(help), std::move(handle));
  flags_.back().takesAmount = true;
}

void Flags::list(std::string names, std::string placeholder, std::string help, WordTest belongs, Handler handle) {
  flags_.push_back(
      {section_, std::move(names), std::move(placeholder), std::move(help), std::move(handle), std::move(belongs)});
}

void Flags::names(std::string names, std::string placeholder, std::string help, Handler handle) {
  list(std::move(names), std::move(placeholder), std::move(help), std::not_fn(endsInOnnx), std::move(handle));
  flags_.back().takesAnyText = true;
}

const Flags::Flag* Flags::find(const std::string& name) const {
  const auto isNamed = [&](const Flag& flag) {
    return ("," + flag.names + ",").find("," + name + ",") != std::string::npos;
  };
  const auto found = std::ranges::find_if(flags_, isNamed);
  return found != flags_.end() ? &*found : nullptr;
}

/// The proper spelling of a flag.
std::string Flags::resolve(const std::string& given) const {
  std::string name = given;
  std::ranges::replace(name, '_', '-');
  if (name == "-h" || name == "--help" || name == "-v" || name == "--version" || find(name) != nullptr) return name;
  if (const std::string_view full = expandOnnxslimFlag(name); !full.empty()) return std::string(full);
  if (const std::string_view ours = counterpartOfOnnxsimFlag(name); !ours.empty())
    throw UsageError(quote(given) + " is a flag of onnxsim; here it is " + std::string(ours));
  if (asTyped(given) != given) throw UsageError(quote(given) + " holds a pasted space or dash; type it again");
  std::vector<std::string> known{"--help", "--version"};
  for (const Flag& flag : flags_) known.push_back(longNameOf(flag.names));
  throw UsageError("there is no flag " + quote(given) + didYouMean(name, known));
}

/// Spells each flag properly, and repeats a list's flag before each of its words. The paths are set aside, since CLI11
/// would read "[a,b]" as two.
std::vector<std::string> Flags::normalize(const std::vector<std::string>& words,
                                          std::vector<std::string>& paths) const {
  std::vector<std::string> normal;
  const Flag* open = nullptr;
  std::string name;
  bool pathsAreClear = std::ranges::any_of(words, endsInOnnx);
  const auto continues = [&](const Flag& flag, const std::string& text) {
    std::error_code error;
    const bool mayBePath = flag.takesAnyText && !pathsAreClear && std::filesystem::exists(text, error);
    return flag.belongs && flag.belongs(text) && !mayBePath;
  };
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (!word->starts_with('-') || *word == "-") {
      if (open != nullptr && !continues(*open, *word)) open = nullptr;
      if (open != nullptr) normal.push_back(name);
      pathsAreClear |= open == nullptr;
      (open != nullptr ? normal : paths).push_back(*word);
      continue;
    }
    const auto [given, attached] = splitFlag(*word);
    name = resolve(given);
    open = find(name);
    normal.push_back(name);
    const bool takesValue = open != nullptr && !open->placeholder.empty();
    if (attached) {
      if (!takesValue) throw UsageError(name + " takes no value");
      normal.push_back(*attached);
    } else if (takesValue) {
      // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): && orders the two
      if (++word == words.end() || word->starts_with("--")) throw UsageError(name + " needs " + open->placeholder);
      normal.push_back(*word);
    }
    const auto isInput = [&](const std::string& next) {
      std::error_code error;
      return paths.empty() && std::filesystem::exists(next, error);
    };
    while (takesValue && open->takesAmount && word + 1 != words.end() && continuesAmount(word[1]) && !isInput(word[1]))
      normal.back() += " " + *++word;
  }
  if (word != words.end()) paths.insert(paths.end(), word + 1, words.end());
  return normal;
}

std::optional<Flags::Parsed> Flags::parse(std::vector<std::string> words, const std::string& footer) const {
  Parsed parsed;
  CLI::App app("Slims an ONNX model: fewer nodes, the same results.", "onnxslim-cpp");
  app.set_version_flag("-v,--version", "onnxslim-cpp " ONNXSLIM_VERSION, "Print the version and exit");
  app.usage(std::string(kUsage));
  for (const Flag& flag : flags_) {
    const auto handle = [&flag, &parsed](const std::string& value) {
      parsed.uses.push_back({longNameOf(flag.names), flag.section});
      try {
        flag.handle(value);
      } catch (const std::runtime_error& error) {
        throw UsageError(longNameOf(flag.names) + ": " + error.what());
      }
    };
    CLI::Option* option = flag.placeholder.empty()
                              ? app.add_flag_callback(
                                    flag.names, [handle] { handle({}); }, flag.help)
                              : app.add_option_function<std::string>(flag.names, handle, flag.help);
    option->group(flag.section)->type_name(flag.placeholder)->trigger_on_parse();
  }
  words = normalize(words, parsed.paths);
  std::ranges::reverse(words);  // as CLI11 wants them
  try {
    app.parse(words);
  } catch (const CLI::CallForVersion& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    app.exit(request);
    std::cout << footer;  // CLI11 would reflow it
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return parsed;
}

uint64_t parseCount(const std::string& text) {
  uint64_t number = 0;
  if (!parseWhole(text, number)) throw UsageError(quote(text) + " is not a whole number");
  return number;
}

double parseAmount(const std::string& text) {
  double number = 0;
  if (!parseWhole(text, number) || !std::isfinite(number) || number < 0) {
    throw UsageError("'" + text + "' is not a number of 0 or more");
  }
  return number;
}

Flags::Handler splittingAtCommas(Flags::Handler handle) {
  return [handle = std::move(handle)](const std::string& given) {
    const std::string text = asTyped(given);
    if (text.find_first_not_of(", ") == std::string::npos) throw UsageError("'" + text + "' names nothing");
    for (size_t start = text.find_first_not_of(", "); start != std::string::npos;) {
      const size_t end = text.find_first_of(", ", start);
      handle(text.substr(start, end - start));
      start = text.find_first_not_of(", ", end);
    }
  };
}

bool endsInOnnx(const std::string& word) {
  return lowerCase(word).ends_with(".onnx") || formatOf(word) != Format::Binary;
}

}  // namespace onnxslim::cli
