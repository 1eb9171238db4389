#include "ir/text.hpp"
#include "report/cost/columns.hpp"

namespace onnxslim {
namespace {

/// Spreadsheets run a cell that starts like a formula, even in quotes; an apostrophe in front makes it text.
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

/// What is not known stays empty, so that it is not taken for 0.
std::string countCell(const Count& count) {
  if (!count.isNumber()) return textCell(count.formula);
  return count.partial && count.value == 0 ? "" : std::to_string(count.value);
}

}  // namespace

std::string formatCostCsv(const CostReport& cost) {
  std::string text = "node,op,scope,shape,runs";
  for (const cost::Column& column : cost::kColumns) text.append(",").append(column.key);
  text += ",live_bytes,chain,missing\r\n";
  for (const NodeCost& node : cost.nodes) {
    text += textCell(node.name) + "," + textCell(node.op) + "," + textCell(node.scope) + "," + textCell(node.shape) +
            "," + countCell(node.runs);
    for (const cost::Column& column : cost::kColumns) text += "," + countCell(node.cost.*column.count);
    text += "," + countCell(node.liveBytes) + "," + (node.chain > 0 ? std::to_string(node.chain) : "") + "," +
            textCell(node.gap) + "\r\n";
  }
  return text;
}

}  // namespace onnxslim
