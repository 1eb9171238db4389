#include "cli/flags.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace onnxslim::cli {
namespace {

template <typename Number>
bool parseWhole(const std::string& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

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

void Flags::list(std::string names, std::string placeholder, std::string help, WordTest belongs, Handler handle) {
  flags_.push_back(
      {section_, std::move(names), std::move(placeholder), std::move(help), std::move(handle), std::move(belongs)});
}

const Flags::Flag* Flags::find(const std::string& name) const {
  const auto isNamed = [&](const Flag& flag) {
    return ("," + flag.names + ",").find("," + name + ",") != std::string::npos;
  };
  const auto found = std::ranges::find_if(flags_, isNamed);
  return found != flags_.end() ? &*found : nullptr;
}

/// Turns underscores in flags into dashes, and repeats a list's flag before each of its words.
std::vector<std::string> Flags::normalize(std::vector<std::string> words) const {
  std::vector<std::string> normal;
  const Flag* open = nullptr;
  std::string name;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (!word->starts_with('-') || *word == "-") {
      if (open != nullptr && (!open->belongs || !open->belongs(*word))) open = nullptr;
      if (open != nullptr) normal.push_back(name);
      normal.push_back(*word);
      continue;
    }
    const size_t equals = word->find('=');
    name = word->substr(0, equals);
    std::ranges::replace(name, '_', '-');
    open = find(name);
    normal.push_back(open != nullptr ? name + word->substr(name.size()) : *word);
    const bool takesNext = open != nullptr && !open->placeholder.empty() && equals == std::string::npos;
    if (takesNext && word + 1 != words.end()) normal.push_back(*++word);
  }
  normal.insert(normal.end(), word, words.end());
  return normal;
}

bool Flags::parse(std::vector<std::string> words, const std::string& footer, std::vector<std::string>& paths) const {
  CLI::App app("Slims an ONNX model: fewer nodes, the same results.", "onnxslim-cpp");
  app.set_version_flag("--version", "onnxslim-cpp " ONNXSLIM_VERSION, "Print the version and exit");
  app.usage("Usage: onnxslim-cpp [OPTIONS] input output");
  app.add_option("paths", paths)->group("");
  for (const Flag& flag : flags_) {
    const auto handle = [&flag](const std::string& value) {
      try {
        flag.handle(value);
      } catch (const UsageError& error) {
        throw UsageError(flag.names.substr(flag.names.rfind(',') + 1) + ": " + error.what());
      }
    };
    CLI::Option* option = flag.placeholder.empty()
                              ? app.add_flag_callback(
                                    flag.names, [handle] { handle({}); }, flag.help)
                              : app.add_option_function<std::string>(flag.names, handle, flag.help);
    option->group(flag.section)->type_name(flag.placeholder)->trigger_on_parse();
  }
  words = normalize(std::move(words));
  std::ranges::reverse(words);  // as CLI11 wants them
  try {
    app.parse(words);
  } catch (const CLI::CallForVersion& request) {
    app.exit(request);
    return false;
  } catch (const CLI::Success& request) {
    app.exit(request);
    std::cout << footer;  // CLI11 would reflow it
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  return true;
}

uint64_t parseCount(const std::string& text) {
  uint64_t number = 0;
  if (!parseWhole(text, number)) throw UsageError("'" + text + "' is not a whole number");
  return number;
}

double parseAmount(const std::string& text) {
  double number = 0;
  if (!parseWhole(text, number) || !std::isfinite(number) || number < 0) {
    throw UsageError("'" + text + "' is not a number of 0 or more");
  }
  return number;
}

}  // namespace onnxslim::cli
