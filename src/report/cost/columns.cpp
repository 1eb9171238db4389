#include "report/cost/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "report/text_table.hpp"
#include "support/wording.hpp"

namespace onnxslim::cost {
namespace {

std::string amountText(uint64_t amount) {
  constexpr std::string_view kUnits = "kMGTPE";
  if (amount < 1000) return std::to_string(amount);
  double scaled = static_cast<double>(amount) / 1000;
  size_t unit = 0;
  for (; scaled >= 999.995; ++unit) scaled /= 1000;
  return fmt::format("{:.2f} {}", scaled, kUnits.at(unit));
}

std::string operatorList(const std::map<std::string, uint64_t>& operators, size_t most) {
  std::vector<std::string> items;
  for (const auto& [op, nodes] : operators) items.push_back(fmt::format("{} ({})", op, nodes));
  return listOf(items, most);
}

}  // namespace

std::vector<Total> totalsOf(const CostReport& report) {
  std::vector<Total> totals;
  for (const Column& column : std::span(kColumns).first(kComputeColumns))
    totals.push_back({column.title, report.total.*column.count});
  totals.push_back({"Weights", report.modelWeightBytes, true});
  totals.push_back({"Inputs", report.modelInputBytes, true});
  totals.push_back({"Outputs", report.modelOutputBytes, true});
  totals.push_back({"Peak activations", report.peakActivationBytes, true});
  totals.push_back({"Traffic, no local memory", report.trafficBytes, true});
  if (const auto& local = report.localTraffic) {
    totals.push_back({"Traffic, " + capacityText(local->localMemory) + " local",
                      {local->bytes, {}, report.trafficBytes.partial},
                      true});
  }
  return totals;
}

std::string brief(const Count& count, bool isBytes) {
  if (count.partial && count.isNumber() && count.value == 0) return "?";
  const std::string text = !count.isNumber() ? count.formula
                           : isBytes         ? formatBytes(count.value)
                                             : amountText(count.value);
  return count.partial ? ">= " + text : text;
}

std::string capacityText(uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return unit == 0 ? formatBytes(bytes) : fmt::format("{} {}", bytes, kUnits.at(unit));
}

std::string changeText(const Count& before, const Count& after) {
  if (!before.isNumber() || !after.isNumber() || before.partial || after.partial || before.value == 0) return {};
  const double percent = 100 * (static_cast<double>(after.value) / static_cast<double>(before.value) - 1);
  return std::abs(percent) < 0.05 ? "" : fmt::format("{:+.1f}%", percent);
}

std::string adviceOnDims(const CostReport& report) {
  constexpr size_t kMostDims = 8;
  return report.freeDims.empty() ? ""
                                 : "For numbers, give --dim NAME=SIZE for " + listOf(report.freeDims, kMostDims) + ".";
}

std::vector<std::string> remarksOn(const CostReport& report) {
  constexpr size_t kMost = 8;
  std::vector<std::string> remarks;
  std::vector<std::string> sizes;
  for (const DimSize& dim : report.givenDims) sizes.push_back(fmt::format("{}={}", dim.name, dim.size));
  if (!sizes.empty()) remarks.push_back("Counted with " + listOf(sizes) + ".");
  if (!report.freeDims.empty()) remarks.push_back(adviceOnDims(report));
  if (!report.unmodelled.empty()) {
    remarks.push_back("No cost model, so their operations are missing: " + operatorList(report.unmodelled, SIZE_MAX) +
                      ".");
  }
  if (!report.unshaped.empty())
    remarks.push_back("Shapes not known, so counted in part: " + operatorList(report.unshaped, kMost) + ".");
  const auto notes = std::span(report.notes).first(std::min(kMost, report.notes.size()));
  remarks.insert(remarks.end(), notes.begin(), notes.end());
  if (report.notes.size() > kMost)
    remarks.push_back(fmt::format("The JSON report has {} more notes.", report.notes.size() - kMost));
  return remarks;
}

std::vector<std::string> remarksOn(const CostReport& before, const CostReport& after) {
  const std::vector<std::string> old = remarksOn(before);
  const std::vector<std::string> now = remarksOn(after);
  std::vector<std::string> remarks;
  for (const std::string& remark : old)
    remarks.push_back((std::ranges::count(now, remark) > 0 ? "" : "Before: ") + remark);
  for (const std::string& remark : now) {
    if (std::ranges::count(old, remark) == 0) remarks.push_back("After: " + remark);
  }
  return remarks;
}

uint64_t bytesMoved(const Cost& cost) {
  return cost.weightBytes.value + cost.inputBytes.value + cost.outputBytes.value;
}

}  // namespace onnxslim::cost
