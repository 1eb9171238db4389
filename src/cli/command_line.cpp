#include "cli/command_line.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <optional>
#include <span>

#include "support/model_names.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace onnxslim::cli {
namespace {

bool isFlag(const std::string& word) { return word.starts_with('-') && word != "-"; }

bool existsOnDisk(const std::string& word) {
  std::error_code error;
  return std::filesystem::exists(word, error);
}

/// Whether it could be the second word of an unquoted "50 MB", "4 G" or "10 000".
bool continuesAmount(const std::string& word) {
  const std::string text = lowerCase(asTyped(word));
  if (text.find_first_not_of('.') == std::string::npos) return false;  // "." and ".." are folders
  return looksLikeUnit(text.substr(std::min(text.find_first_not_of("0123456789.,"), text.size())));
}

/// Splits "--flag=value" and "-j4" into the flag and its value.
std::pair<std::string, std::optional<std::string>> splitFlag(const std::string& word) {
  if (word.size() > 2 && word[1] != '-' && std::isdigit(static_cast<unsigned char>(word[2])) != 0)
    return {word.substr(0, 2), word.substr(2)};
  const size_t equals = word.find('=');
  if (equals == std::string::npos) return {word, std::nullopt};
  return {word.substr(0, equals), word.substr(equals + 1)};
}

class CommandLineParser {
 public:
  CommandLineParser(const std::vector<std::string>& words, const Flags& flags)
      : flags_(flags), rest_(words), namesAModel_(std::ranges::any_of(words, hasModelExtension)) {}

  CommandLine run() && {
    while (!rest_.empty() && rest_.front() != "--") {
      if (isFlag(rest_.front())) {
        takeFlag();
      } else {
        line_.paths.push_back(takeWord());
      }
    }
    if (!rest_.empty()) line_.paths.insert(line_.paths.end(), rest_.begin() + 1, rest_.end());
    return std::move(line_);
  }

 private:
  const std::string& takeWord() {
    const std::string& word = rest_.front();
    rest_ = rest_.subspan(1);
    return word;
  }

  void takeFlag() {
    const auto [given, attached] = splitFlag(takeWord());
    const Flag& flag = flags_.find(given);
    const std::string& name = given == flag.shortName ? flag.shortName : flag.name;
    if (flag.kind == Flag::Kind::Toggle) {
      if (attached) throw UsageError(name + " takes no value");
      line_.uses.push_back({&flag});
      return;
    }
    if (!attached && (rest_.empty() || rest_.front().starts_with("--")))
      throw UsageError(name + " needs " + flag.placeholder);
    line_.uses.push_back({&flag, attached ? *attached : takeWord()});
    while (!rest_.empty() && continues(flag, rest_.front())) {
      if (flag.kind == Flag::Kind::Amount) {
        line_.uses.back().value += " " + takeWord();
      } else {
        line_.uses.push_back({&flag, takeWord()});
      }
    }
  }

  /// Whether a word after the flag's first value still belongs to the flag.
  bool continues(const Flag& flag, const std::string& word) const {
    if (isFlag(word)) return false;
    const auto mayBeInput = [&] { return line_.paths.empty() && existsOnDisk(word); };
    switch (flag.kind) {
      case Flag::Kind::Amount:
        return continuesAmount(word) && !mayBeInput();
      case Flag::Kind::List:
        return flag.belongs(word);
      case Flag::Kind::Names:
        return (flag.belongs && flag.belongs(word)) || (!hasModelExtension(word) && (namesAModel_ || !mayBeInput()));
      default:
        return false;
    }
  }

  const Flags& flags_;
  std::span<const std::string> rest_;
  bool namesAModel_;
  CommandLine line_;
};

}  // namespace

CommandLine parseCommandLine(const std::vector<std::string>& words, const Flags& flags) {
  return CommandLineParser(words, flags).run();
}

}  // namespace onnxslim::cli
