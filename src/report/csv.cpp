#include "report/csv.hpp"

#include <utility>

#include "onnxslim/report.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

/// As Python prints a tuple, which is what readers of onnxslim's file expect.
std::string tupleOf(const PortSummary& value) {
  if (!value.shape) return {};
  std::string text;
  for (const PortSummary::Axis& axis : *value.shape) {
    const auto* name = std::get_if<std::string>(&axis);
    text += text.empty() ? "" : ", ";
    text += name == nullptr ? std::to_string(std::get<int64_t>(axis)) : "'" + (name->empty() ? "?" : *name) + "'";
  }
  return "(" + text + (value.shape->size() == 1 ? ",)" : ")");
}

}  // namespace

// Spreadsheets run a cell that starts like a formula, even in quotes; an apostrophe in front makes it text.
std::string textCell(std::string_view raw) {
  if (raw.empty()) return {};
  const std::string text = printable(raw);
  const size_t start = text.find_first_not_of(' ');
  const bool looksActive =
      start != std::string::npos && std::string_view("=+-@").find(text[start]) != std::string_view::npos;
  std::string cell = looksActive ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string formatNodeCsv(const std::vector<NodeSummary>& nodes) {
  std::string text = "NodeName,OpType,OutputDtype,OutputShape\r\n";
  for (const NodeSummary& node : nodes) {
    std::string start = textCell(node.name) + "," + textCell(node.op);
    for (const PortSummary& output : node.outputs) {
      text += std::exchange(start, ",") + "," + textCell(output.type) + "," + textCell(tupleOf(output)) + "\r\n";
    }
  }
  return text;
}

}  // namespace onnxslim
