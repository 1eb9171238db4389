#include <fmt/format.h>

#include <utility>

#include "onnxslim/report.hpp"
#include "report/changes.hpp"
#include "report/phrases.hpp"
#include "report/port_rows.hpp"
#include "report/text_table.hpp"
#include "support/text.hpp"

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

}  // namespace

std::string formatTable(const Report& report, bool color) {
  std::string text = formatPorts(report.after, color) + "\n" + operatorsOf(report.before, report.after, color) + "\n";
  for (const std::string& note : report.notes) text += note + "\n";
  if (report.after.oldestOnnxRuntime) text += describeNeed(*report.after.oldestOnnxRuntime) + "\n";
  if (report.after.path.empty()) return text + "Nothing was written, since no output was given.\n";
  return text + fmt::format("Wrote {} in {:.2f} s.\n", printable(report.after.path.native()), report.seconds);
}

std::string formatRuns(const std::vector<Report>& runs, bool color) {
  TextTable table(1);
  std::vector<Cell> heading;
  for (const char* title : {"Model", "Nodes", "After", "Change", "Size", "After", "Change"})
    heading.push_back({title, Style::Bold});
  table.addRow(heading);
  table.addRule();
  const auto addRow = [&](Cell title, const ModelSummary& before, const ModelSummary& after) {
    table.addRow({std::move(title),
                  {std::to_string(before.nodes)},
                  {std::to_string(after.nodes)},
                  {percent(before.nodes, after.nodes), styleOf(before.nodes, after.nodes)},
                  {formatBytes(before.bytes)},
                  {formatBytes(after.bytes)},
                  {percent(before.bytes, after.bytes), styleOf(before.bytes, after.bytes)}});
  };
  ModelSummary before;
  ModelSummary after;
  std::string notes;
  for (const Report& run : runs) {
    addRow({run.before.name}, run.before, run.after);
    before.nodes += run.before.nodes;
    before.bytes += run.before.bytes;
    after.nodes += run.after.nodes;
    after.bytes += run.after.bytes;
    for (const std::string& note : run.notes) notes += printable(run.before.name) + ": " + note + "\n";
    if (const auto& need = run.after.oldestOnnxRuntime; need && !need->cause.empty())
      notes += printable(run.before.name) + ": " + describeNeed(*need) + "\n";
  }
  table.addRule();
  addRow({"Total", Style::Bold}, before, after);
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
