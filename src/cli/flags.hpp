#pragma once

#include <cstdint>
#include <functional>
#include <set>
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

/// What a flag may apply to besides slimming: --compare, --inspect, or --inspect when it also counts costs.
enum class Mode : uint8_t { Compare, Inspect, Analysis };

struct Flag {
  using Handler = std::function<void(const std::string& value)>;
  using WordTest = std::function<bool(const std::string& word)>;
  /// What follows the flag. `Flags` has a function for each kind.
  enum class Kind : uint8_t { Toggle, Value, Amount, List, Names };

  Kind kind = Kind::Toggle;
  std::string name;
  /// As in "-q". Most flags have none.
  std::string shortName;
  Handler handle;
  /// For a List: whether a word is one more of its values. For Names, if it is set: whether it surely is.
  WordTest belongs;
  std::set<Mode> modes;
  /// These three are only printed.
  std::string section;
  std::string placeholder;
  std::string help;

  void alsoFor(Mode mode) { modes.insert(mode); }
};

/// The flags that the program takes. `spelling` is as in "--opset" or "-q,--quiet". The reference that each function
/// returns is valid until the next flag is added.
class Flags {
 public:
  /// The flags that follow apply in these modes too, and the help lists them under this title.
  void section(std::string title, std::set<Mode> modes = {});

  Flag& toggle(std::string_view spelling, std::string help, std::function<void()> handle);
  Flag& toggle(std::string_view spelling, std::string help, bool& target);
  Flag& value(std::string_view spelling, std::string placeholder, std::string help, Flag::Handler handle);
  /// A number, whose unit may be a word of its own.
  Flag& amount(std::string_view spelling, std::string placeholder, std::string help, Flag::Handler handle);
  /// Takes the next word, and those after it for as long as `belongs` says that they are no paths.
  Flag& list(std::string_view spelling, std::string placeholder, std::string help, Flag::WordTest belongs,
             Flag::Handler handle);
  /// A list of free text. It ends at a word that ends in .onnx. If it comes before all paths of a command line that
  /// has no such word, it also ends at a word that exists on disk.
  Flag& names(std::string_view spelling, std::string placeholder, std::string help, Flag::Handler handle);

  /// Takes underscores for dashes, and onnxslim's abbreviations. Throws a UsageError that offers the nearest flags.
  const Flag& find(const std::string& given) const;
  /// Every flag with its help, by section.
  std::string describe() const;
  /// Only these, in this order.
  std::string describe(const std::vector<std::string>& names) const;

 private:
  Flag& add(Flag::Kind kind, std::string_view spelling, std::string placeholder, std::string help,
            Flag::Handler handle);

  std::string section_ = "OPTIONS";
  std::set<Mode> modes_;
  std::vector<Flag> flags_;
};

}  // namespace onnxslim::cli
