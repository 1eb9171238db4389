#include "report/csv.hpp"

#include "report/cost/columns.hpp"

namespace onnxslim {
namespace {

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
