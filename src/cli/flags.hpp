#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace onnxslim::cli {

constexpr std::string_view kUsage = "Usage: onnxslim-cpp [OPTIONS] input [output]";

/// The command line is wrong. Within a flag's handler the message need not name the flag, and an Error counts too.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The flags that the program takes. Only flags.cpp sees the parsing library, which is slow to compile.
/// Flags may stand before or after the paths, and be spelt with underscores. `names` is as in "-q,--quiet".
class Flags {
 public:
  using Handler = std::function<void(const std::string& value)>;
  using WordTest = std::function<bool(const std::string& word)>;

  /// A flag that stood on the command line.
  struct Use {
    std::string name;
    std::string section;
  };

  struct Parsed {
    std::vector<std::string> paths;
    std::vector<Use> uses;
  };

  /// The help lists the flags that follow under this title.
  void section(std::string title) { section_ = std::move(title); }

  void toggle(std::string names, std::string help, std::function<void()> handle);
  void toggle(std::string names, std::string help, bool& target);
  void value(std::string names, std::string placeholder, std::string help, Handler handle);
  /// A number, whose unit may be a word of its own.
  void amount(std::string names, std::string placeholder, std::string help, Handler handle);
  /// Takes the next word, and those after it for as long as `belongs` says that they are no paths.
  void list(std::string names, std::string placeholder, std::string help, WordTest belongs, Handler handle);
  /// A list of free text. It ends at a word that ends in .onnx; and, if it comes before all paths of a command line
  /// that has no such word, at one that exists on disk.
  void names(std::string names, std::string placeholder, std::string help, Handler handle);

  /// Calls the handlers. Gives nothing once it has printed the help or the version. Throws UsageError.
  std::optional<Parsed> parse(std::vector<std::string> words, const std::string& footer) const;

 private:
  struct Flag {
    std::string section;
    std::string names;
    /// Empty for a toggle.
    std::string placeholder;
    std::string help;
    Handler handle;
    WordTest belongs;
    bool takesAnyText = false;
    bool takesAmount = false;
  };

  const Flag* find(const std::string& name) const;
  std::string resolve(const std::string& given) const;
  std::vector<std::string> normalize(const std::vector<std::string>& words, std::vector<std::string>& paths) const;

  std::string section_ = "OPTIONS";
  std::vector<Flag> flags_;
};

/// These throw UsageError for anything else, a negative number too.
uint64_t parseCount(const std::string& text);
double parseAmount(const std::string& text);

/// Gives the handler each part of a value such as "If,Loop".
Flags::Handler splittingAtCommas(Flags::Handler handle);

/// Or in the extension of one of its text formats.
bool endsInOnnx(const std::string& word);

}  // namespace onnxslim::cli
