#include <algorithm>
#include <ranges>

#include "report/changes.hpp"
#include "report/cost/columns.hpp"
#include "report/loss_rows.hpp"
#include "report/phrases.hpp"
#include "report/port_rows.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

using Cells = std::vector<std::string>;

/// Only in a code span does GitHub leave "@name", "#12" and addresses alone.
std::string code(std::string_view raw) {
  std::string text;
  size_t longestRun = 0;
  size_t run = 0;
  for (const char letter : printable(raw)) {
    run = letter == '`' ? run + 1 : 0;
    longestRun = std::max(longestRun, run);
    // Renderers disagree on what ends a table's cell after a backslash, so no bar is written at all.
    text += letter == '|' ? "\\x7c" : std::string(1, letter);
  }
  const std::string fence(longestRun + 1, '`');
  const char* padding = longestRun > 0 ? " " : "";
  return text.empty() ? text : fence + padding + text + padding + fence;
}

std::string row(const Cells& cells) {
  std::string text = "|";
  for (const std::string& cell : cells) text += " " + cell + " |";
  return text + "\n";
}

std::string heading(const Cells& titles, size_t firstNumeric = 1) {
  Cells rules(titles.size(), "---:");
  std::fill_n(rules.begin(), firstNumeric, "---");
  return row(titles) + row(rules);
}

std::string folded(const std::string& title, const std::string& body) {
  return "<details><summary>" + title + "</summary>\n\n" + body + "\n</details>\n\n";
}

std::string bullets(const std::string& label, const std::vector<std::string>& messages) {
  std::string text;
  for (const std::string& message : messages) text += "- " + label + code(message) + "\n";
  return text.empty() ? text : text + "\n";
}

std::string withPercent(const std::string& change, uint64_t before, uint64_t after) {
  const std::string share = percent(before, after);
  return share.empty() ? change : change + " (" + share + ")";
}

std::string countText(const Count& count, bool isBytes) {
  constexpr size_t kLongest = 80;
  if (count.formula.size() > kLongest) return "formula";
  return count.isNumber() ? cost::brief(count, isBytes) : code(cost::brief(count, isBytes));
}

std::string portsOf(const ModelSummary& model) {
  std::string text = heading({"Port", "Name", "Type"}, 3);
  for (const auto& [title, ports] : {std::pair("Input", &model.inputs), std::pair("Output", &model.outputs)}) {
    for (const PortSummary& port : foldRuns(*ports)) text += row({title, code(port.name), code(describePort(port))});
  }
  return folded("Inputs and outputs", text);
}

std::string totalsOf(const ModelSummary& before, const ModelSummary& after) {
  std::string text = heading({"Total", "Before", "After", "Change"});
  text += row({"Nodes", std::to_string(before.nodes), std::to_string(after.nodes),
               withPercent(difference(before.nodes, after.nodes), before.nodes, after.nodes)});
  text += row({"Size", formatBytes(before.bytes), formatBytes(after.bytes),
               withPercent(byteDifference(before.bytes, after.bytes), before.bytes, after.bytes)});
  if (!before.cost || !after.cost) return text + "\n";
  const std::vector<cost::Total> old = cost::totalsOf(*before.cost);
  size_t index = 0;
  for (const auto& [title, count, isBytes] : cost::totalsOf(*after.cost)) {
    const Count earlier = index < old.size() ? old[index++].count : Count{0, {}, true};
    text += row({title, countText(earlier, isBytes), countText(count, isBytes), cost::changeText(earlier, count)});
  }
  return text + "\n" + bullets("", cost::remarksOn(*before.cost, *after.cost));
}

std::string floatWeightsOf(const Report& run) {
  if (!run.quantization || run.quantization->keptFloat.empty()) return {};
  constexpr size_t kMostRows = 20;
  std::string text = heading({"Weight", "Reason", "Size"}, 2);
  for (const FloatWeight& weight : run.quantization->keptFloat | std::views::take(kMostRows))
    text += row({code(weight.name), code(weight.reason), formatBytes(weight.bytes)});
  return folded("Largest weights that stayed float", text);
}

std::string lossyFilesOf(const Report& run) {
  const LossRows loss = lossRowsOf(run);
  if (loss.rows.empty()) return {};
  std::string text = heading(loss.titles);
  for (Cells cells : loss.rows) {
    cells.front() = code(cells.front());
    text += row(cells);
  }
  return text + "\n" + bullets("", loss.sentences);
}

std::string sectionOf(const Report& run) {
  std::string operators = heading({"Operator", "Before", "After", "Change"});
  for (const auto& [op, counts] : operatorCounts(run.before, run.after)) {
    const auto [old, now] = counts;
    operators += row({code(op), std::to_string(old), std::to_string(now), difference(old, now)});
  }
  std::string text = "### " + code(run.after.name) + "\n\n" + totalsOf(run.before, run.after);
  if (const auto& need = run.after.oldestOnnxRuntime; need && !need->cause.empty())
    text += describeNeed(*need) + "\n\n";
  if (run.check) text += verdictOf(*run.check) + "\n\n" + bullets("", gapsOf(*run.check));
  return text + lossyFilesOf(run) + bullets("**Warning:** ", run.warnings) + bullets("", run.notes) +
         folded("Operators", operators) + floatWeightsOf(run) + portsOf(run.after);
}

std::string sectionOf(const ModelSummary& model) {
  std::string text = "### " + code(model.name) + "\n\n" + heading({"Total", "Value"});
  text += row({"Nodes", std::to_string(model.nodes)}) + row({"Size", formatBytes(model.bytes)}) +
          row({"Opsets", code(describeOpsets(model))});
  for (const auto& [title, count, isBytes] : model.cost ? cost::totalsOf(*model.cost) : std::vector<cost::Total>())
    text += row({title, countText(count, isBytes)});
  text += "\n" + (model.cost ? bullets("", cost::remarksOn(*model.cost)) : "");
  std::string operators = heading({"Operator", "Nodes"});
  for (const auto& [op, count] : model.ops) operators += row({code(op), std::to_string(count)});
  std::string tensors = heading({"Tensor", "Type", "Size"}, 2);
  for (const TensorSummary& tensor : model.largestTensors)
    tensors += row({code(tensor.name), code(describeTensor(tensor)), formatBytes(tensor.bytes)});
  return text + folded("Operators", operators) + portsOf(model) +
         (model.largestTensors.empty() ? "" : folded("Largest tensors", tensors));
}

std::string sectionOf(const std::vector<GateResult>& gates) {
  std::string text = "### Gates\n\n" + heading({"Result", "Gate", "Model", "Finding"}, 4);
  for (const GateResult& gate : gates)
    text += row({gate.passed ? "passed" : "**failed**", gate.gate, code(gate.model), code(gate.message)});
  return gates.empty() ? "" : text + "\n";
}

}  // namespace

std::string formatMarkdown(const Outcome& outcome) {
  std::vector<std::string> errors;
  for (const Failure& failure : outcome.failures) errors.push_back(failure.message);
  std::string text =
      bullets("**Error:** ", errors) + bullets("**Warning:** ", outcome.warnings) + sectionOf(outcome.gates);
  for (const Report& run : outcome.runs) text += sectionOf(run);
  for (const ModelSummary& model : outcome.inspected) text += sectionOf(model);
  if (!outcome.copied.empty()) text += folded("Copied files", bullets("", outcome.copied));
  if (!outcome.leftBehind.empty())
    text += folded("Hidden entries that were left behind", bullets("", outcome.leftBehind));
  return text;
}

}  // namespace onnxslim
