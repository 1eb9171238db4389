#include <fmt/format.h>

#include <utility>

#include "ir/text.hpp"
#include "onnxslim/report.hpp"
#include "report/port_rows.hpp"
#include "report/text_table.hpp"

namespace onnxslim {
namespace {

using Cell = TextTable::Cell;
using Style = TextTable::Style;

Style styleOf(uint64_t before, uint64_t after) {
  if (before == after) return Style::Plain;
  return after < before ? Style::Good : Style::Bad;
}

std::string difference(uint64_t before, uint64_t after) {
  return before == after ? "" : fmt::format("{:+}", static_cast<int64_t>(after) - static_cast<int64_t>(before));
}

std::string percent(uint64_t before, uint64_t after) {
  if (before == 0 || before == after) return "";
  return fmt::format("{:+.1f}%", 100 * (static_cast<double>(after) / static_cast<double>(before) - 1));
}

std::string portsOf(const ModelSummary& model, bool colour) {
  TextTable table(3);
  for (const auto& [title, ports] : {std::pair("Inputs", &model.inputs), std::pair("Outputs", &model.outputs)}) {
    std::string heading = title;
    for (const PortSummary& port : foldRuns(*ports)) {
      table.addRow({{std::exchange(heading, {}), Style::Bold}, {port.name}, {describePort(port)}});
    }
  }
  return table.render(colour);
}

std::string operatorsOf(const ModelSummary& before, const ModelSummary& after, bool colour) {
  std::map<std::string, std::pair<uint64_t, uint64_t>> counts;
  for (const auto& [op, count] : before.ops) counts[op].first = count;
  for (const auto& [op, count] : after.ops) counts[op].second = count;
  TextTable table(1);
  table.addRow({{"Operator", Style::Bold}, {"Before", Style::Bold}, {"After", Style::Bold}, {"Change", Style::Bold}});
  table.addRule();
  for (const auto& [op, pair] : counts) {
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
  const std::string change = after.bytes < before.bytes ? "-" + formatBytes(before.bytes - after.bytes)
                                                        : "+" + formatBytes(after.bytes - before.bytes);
  table.addRow({{"Size", Style::Bold},
                {formatBytes(before.bytes)},
                {formatBytes(after.bytes)},
                {before.bytes == after.bytes ? "" : change, bytes},
                {percent(before.bytes, after.bytes), bytes}});
  return table.render(colour);
}

}  // namespace

std::string formatTable(const Report& report, bool colour) {
  std::string text = portsOf(report.after, colour) + "\n" + operatorsOf(report.before, report.after, colour) + "\n";
  for (const std::string& note : report.notes) text += note + "\n";
  return text + fmt::format("Wrote {} in {:.2f} s.\n", printable(report.after.path.native()), report.seconds);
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

std::string formatNearMisses(const Report& report) {
  std::string text = report.nearMisses.empty() ? "No near misses.\n" : "Near misses:\n";
  for (const NearMiss& miss : report.nearMisses)
    text += fmt::format("  {}: {}: {}\n", miss.node, miss.rule, miss.reason);
  return text;
}

}  // namespace onnxslim
