#include "cli/flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cli/peer_flags.hpp"
#include "support/nearest_names.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

/// The flag in a left column, and its help wrapped in a right one.
std::string helpLinesOf(const Flag& flag) {
  constexpr size_t kLeftWidth = 35;
  constexpr size_t kRightWidth = 65;
  std::string left =
      fmt::format("  {:<4}{} {}", flag.shortName.empty() ? "" : flag.shortName + ",", flag.name, flag.placeholder);
  std::string lines;
  if (left.size() >= kLeftWidth) lines = std::exchange(left, {}) + '\n';
  for (std::string_view rest = flag.help; !rest.empty();) {
    const size_t end = rest.size() > kRightWidth ? rest.rfind(' ', kRightWidth) : std::string_view::npos;
    lines += fmt::format("{:<{}}{}\n", std::exchange(left, {}), kLeftWidth, rest.substr(0, end));
    rest = end != std::string_view::npos ? rest.substr(end + 1) : "";
  }
  return lines;
}

}  // namespace

void Flags::section(std::string title, std::set<Mode> modes) {
  section_ = std::move(title);
  modes_ = std::move(modes);
}

Flag& Flags::add(Flag::Kind kind, std::string_view spelling, std::string placeholder, std::string help,
                 Flag::Handler handle) {
  const size_t comma = spelling.find(',');
  const bool hasShortName = comma != std::string_view::npos;
  return flags_.emplace_back(Flag{.kind = kind,
                                  .name = std::string(hasShortName ? spelling.substr(comma + 1) : spelling),
                                  .shortName = std::string(hasShortName ? spelling.substr(0, comma) : ""),
                                  .handle = std::move(handle),
                                  .modes = modes_,
                                  .section = section_,
                                  .placeholder = std::move(placeholder),
                                  .help = std::move(help)});
}

Flag& Flags::toggle(std::string_view spelling, std::string help, std::function<void()> handle) {
  return add(Flag::Kind::Toggle, spelling, {}, std::move(help),
             [handle = std::move(handle)](const std::string&) { handle(); });
}

Flag& Flags::toggle(std::string_view spelling, std::string help, bool& target) {
  return toggle(spelling, std::move(help), [&target] { target = true; });
}

Flag& Flags::value(std::string_view spelling, std::string placeholder, std::string help, Flag::Handler handle) {
  return add(Flag::Kind::Value, spelling, std::move(placeholder), std::move(help), std::move(handle));
}

Flag& Flags::amount(std::string_view spelling, std::string placeholder, std::string help, Flag::Handler handle) {
  return add(Flag::Kind::Amount, spelling, std::move(placeholder), std::move(help), std::move(handle));
}

Flag& Flags::list(std::string_view spelling, std::string placeholder, std::string help, Flag::WordTest belongs,
                  Flag::Handler handle) {
  Flag& flag = add(Flag::Kind::List, spelling, std::move(placeholder), std::move(help), std::move(handle));
  flag.belongs = std::move(belongs);
  return flag;
}

Flag& Flags::names(std::string_view spelling, std::string placeholder, std::string help, Flag::Handler handle) {
  return add(Flag::Kind::Names, spelling, std::move(placeholder), std::move(help), std::move(handle));
}

const Flag& Flags::find(const std::string& given) const {
  std::string name = given;
  std::ranges::replace(name, '_', '-');
  for (const Flag& flag : flags_) {
    if (name == flag.name || name == flag.shortName) return flag;
  }
  const auto abbreviated = std::ranges::find(flags_, expandOnnxslimFlag(name), &Flag::name);
  if (abbreviated != flags_.end()) return *abbreviated;
  if (const std::string_view ours = counterpartOfOnnxsimFlag(name); !ours.empty())
    throw UsageError(quote(given) + " is a flag of onnxsim; here it is " + std::string(ours));
  if (asTyped(given) != given) throw UsageError(quote(given) + " holds a pasted space or dash; type it again");
  std::vector<std::string> known;
  for (const Flag& flag : flags_) known.push_back(flag.name);
  throw UsageError("there is no flag " + quote(given) + didYouMean(name, known));
}

std::string Flags::describe(const std::vector<std::string>& names) const {
  std::string text;
  for (const std::string& name : names) text += helpLinesOf(find(name));
  return text;
}

std::string Flags::describe() const {
  std::string text;
  std::string_view title;
  for (const Flag& flag : flags_) {
    if (std::exchange(title, flag.section) != flag.section) text += '\n' + flag.section + ":\n";
    text += helpLinesOf(flag);
  }
  return text;
}

}  // namespace onnxslim::cli
