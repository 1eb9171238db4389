#include "report/changes.hpp"

#include <fmt/format.h>

namespace onnxslim {

std::string difference(uint64_t before, uint64_t after) {
  return before == after ? "" : fmt::format("{:+}", static_cast<int64_t>(after) - static_cast<int64_t>(before));
}

std::string byteDifference(uint64_t before, uint64_t after) {
  if (before == after) return "";
  return after < before ? "-" + formatBytes(before - after) : "+" + formatBytes(after - before);
}

std::string percent(uint64_t before, uint64_t after) {
  if (before == 0 || before == after) return "";
  return fmt::format("{:+.1f}%", 100 * (static_cast<double>(after) / static_cast<double>(before) - 1));
}

TextTable::Style styleOf(uint64_t before, uint64_t after) {
  if (before == after) return TextTable::Style::Plain;
  return after < before ? TextTable::Style::Good : TextTable::Style::Bad;
}

std::map<std::string, std::pair<uint64_t, uint64_t>> operatorCounts(const ModelSummary& before,
                                                                    const ModelSummary& after) {
  std::map<std::string, std::pair<uint64_t, uint64_t>> counts;
  for (const auto& [op, count] : before.ops) counts[op].first = count;
  for (const auto& [op, count] : after.ops) counts[op].second = count;
  return counts;
}

std::string describeOpsets(const ModelSummary& model) {
  std::string text;
  for (const auto& [domain, version] : model.opsets)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", domain, version);
  return text;
}

}  // namespace onnxslim
