#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "onnxslim/report.hpp"
#include "report/changes.hpp"
#include "report/phrases.hpp"
#include "report/port_rows.hpp"
#include "report/text_table.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"

namespace onnxslim {
namespace {

using Cell = TextTable::Cell;
using Style = TextTable::Style;

std::string operatorsOf(const ModelSummary& before, const ModelSummary& after, bool color) {
  TextTable table(1);
  table.addRow({{"Operator", Style::Bold}, {"Before", Style::Bold}, {"After", Style::Bold}, {"Change", Style::Bold}});
  table.addRule();
  for (const auto& [op, pair] : operatorCounts(before, after)) {
    const auto [old, now] = pair;
    table.addRow({{op}, {std::to_string(old)}, {std::to_string(now)}, {difference(old, now), styleOf(old, now)}});
  }
  table.addRule();
  const Style nodes = styleOf(before.nodes, after.nodes);
  table.addRow({{"Nodes", Style::Bold},
                {std::to_string(before.nodes)},
                {std::to_string(after.nodes)},
                {difference(before.nodes, after.nodes), nodes},
                {percent(before.nodes, after.nodes), nodes}});
  const Style bytes = styleOf(before.bytes, after.bytes);
  table.addRow({{"Size", Style::Bold},
                {formatBytes(before.bytes)},
                {formatBytes(after.bytes)},
                {byteDifference(before.bytes, after.bytes), bytes},
                {percent(before.bytes, after.bytes), bytes}});
  return table.render(color);
}

std::string describeObstacles(const Obstacles& obstacles) {
  if (obstacles.nodes.empty()) return "No operator is known to be in the way of " + obstacles.consumer + ".";
  std::vector<std::string> counts;
  for (const auto& [kind, count] : obstacles.nodes) counts.push_back(fmt::format("{} {}", count, kind));
  return fmt::format("Still in the way of {}: {}.", obstacles.consumer, fmt::join(counts, ", "));
}

std::string notesOf(const Report& run, const std::string& name) {
  std::string notes;
  for (const std::string& note : run.notes) notes += printable(name) + ": " + note + "\n";
  if (const auto& need = run.after.oldestOnnxRuntime; need && !need->cause.empty())
    notes += printable(name) + ": " + describeNeed(*need) + "\n";
  if (run.obstacles) notes += printable(name) + ": " + describeObstacles(*run.obstacles) + "\n";
  return notes;
}

/// One row for each file. The variants stand under their result, and are not part of the total.
class FileTable {
 public:
  explicit FileTable(const std::vector<Report>& runs) {
    std::vector<Cell> heading;
    for (const char* title : {"Model", "Nodes", "After", "Change", "Size", "After", "Change"})
      heading.push_back({title, Style::Bold});
    table_.addRow(heading);
    table_.addRule();
    for (const Report& run : runs) {
      addRow({run.after.name}, run);
      for (const Report& variant : run.variants) addRow({"  " + variant.after.name}, variant);
      total_.before.nodes += run.before.nodes;
      total_.before.bytes += run.before.bytes;
      total_.after.nodes += run.after.nodes;
      total_.after.bytes += run.after.bytes;
    }
  }

  void addTotal() {
    table_.addRule();
    addRow({"Total", Style::Bold}, total_);
  }

  std::string render(bool color) const { return table_.render(color); }

 private:
  void addRow(Cell title, const Report& run) {
    const ModelSummary& before = run.before;
    const ModelSummary& after = run.after;
    std::vector<Cell> cells{std::move(title),
                            {std::to_string(before.nodes)},
                            {std::to_string(after.nodes)},
                            {percent(before.nodes, after.nodes), styleOf(before.nodes, after.nodes)},
                            {formatBytes(before.bytes)},
                            {formatBytes(after.bytes)},
                            {percent(before.bytes, after.bytes), styleOf(before.bytes, after.bytes)}};
    table_.addRow(std::move(cells));
  }

  TextTable table_{1};
  Report total_;
};

}  // namespace

std::string formatTable(const Report& report, bool color) {
  std::string text = formatPorts(report.after, color) + "\n" + operatorsOf(report.before, report.after, color) + "\n";
  text += formatLoss(report, color);
  for (const std::string& note : report.notes) text += note + "\n";
  if (const auto& need = report.after.oldestOnnxRuntime; need && !need->cause.empty())
    text += describeNeed(*need) + "\n";
  if (report.obstacles) text += describeObstacles(*report.obstacles) + "\n";
  for (const Report& variant : report.variants) text += notesOf(variant, variant.after.name);
  if (report.after.path.empty()) {
    const bool missesSize =
        report.quantization && report.after.bytes > report.quantization->fitSize.value_or(UINT64_MAX);
    return text + (missesSize ? "Nothing was written.\n" : "Nothing was written, since no output was given.\n");
  }
  const std::string others = report.variants.empty() ? "" : " and " + countOf(report.variants.size(), "variant");
  return text + fmt::format("Wrote {}{} in {:.2f} s.\n", printable(report.after.path.string()), others, report.seconds);
}

std::string formatRuns(const std::vector<Report>& runs, bool color) {
  FileTable table(runs);
  table.addTotal();
  std::string notes;
  for (const Report& run : runs) {
    if (const std::string loss = formatLoss(run, color); !loss.empty()) notes += loss + "\n";
  }
  for (const Report& run : runs) {
    notes += notesOf(run, run.before.name);
    for (const Report& variant : run.variants) notes += notesOf(variant, variant.after.name);
  }
  return table.render(color) + "\n" + notes;
}

std::string formatDetails(const Report& report) {
  TextTable rules(1);
  rules.addRow({{"Rule"}, {"Rewrites"}});
  rules.addRule();
  for (const auto& [rule, count] : report.rewrites) rules.addRow({{rule}, {std::to_string(count)}});
  TextTable stages(1);
  stages.addRow({{"Stage"}, {"Seconds"}});
  stages.addRule();
  for (const StageTime& stage : report.stages) stages.addRow({{stage.name}, {fmt::format("{:.3f}", stage.seconds)}});
  return rules.render(false) + "\n" + stages.render(false);
}

}  // namespace onnxslim
