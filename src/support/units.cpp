#include "support/units.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace onnxslim {

std::optional<double> bytesPerUnit(const std::string& unit) {
  static const std::map<std::string, double> kUnits{
      {"", 1},       {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9}, {"k", 0x1p10}, {"m", 0x1p20},
      {"g", 0x1p30}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"byte", 1}, {"bytes", 1}};
  const auto found = kUnits.find(unit);
  return found != kUnits.end() ? std::optional(found->second) : std::nullopt;
}

bool looksLikeUnit(const std::string& word) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"", "k", "m", "g", "t", "ki", "mi", "gi", "ti", "kilo", "mega", "giga", "tera", "kibi", "mebi", "gibi", "tebi"});
  constexpr auto kNouns = std::to_array<std::string_view>(
      {"b", "byte", "bit", "mac", "flop", "op", "node", "%", "percent", "thousand", "million", "billion"});
  const auto fitsPrefix = [&](std::string_view prefix) {
    if (!word.starts_with(prefix)) return false;
    std::string_view noun = std::string_view(word).substr(prefix.size());
    if (noun.empty()) return true;
    if (noun.ends_with('s')) noun.remove_suffix(1);
    return std::ranges::count(kNouns, noun) > 0;
  };
  return bytesPerUnit(word) || std::ranges::any_of(kPrefixes, fitsPrefix);
}

}  // namespace onnxslim
