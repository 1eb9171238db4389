#include <algorithm>

#include "report/cost/columns.hpp"
#include "report/text_table.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

using cost::kColumns;
using Cell = TextTable::Cell;
using Style = TextTable::Style;

/// Longer formulas do not fit a cell.
constexpr size_t kWidestCell = 28;

std::string cellText(const Count& count, bool isBytes) {
  return count.formula.size() > kWidestCell ? "formula" : cost::brief(count, isBytes);
}

/// Cut at a term, so that no name is cut in two.
std::string formulaLine(const std::string& title, const Count& count) {
  constexpr size_t kLongest = 400;
  const std::string text = cost::brief(count, false);
  const size_t cut = text.size() > kLongest ? text.find(" + ", kLongest) : std::string::npos;
  return printable(title) + ": " + printable(text.substr(0, cut)) + (cut != std::string::npos ? " + ...\n" : "\n");
}

/// The most MACs first, then the most bytes.
std::string operatorTable(const CostReport& report, const std::string& title, bool color) {
  std::vector<OperatorCost> operators = report.operators;
  std::ranges::stable_sort(operators, std::greater(), [](const OperatorCost& entry) {
    return std::tuple(!entry.cost.mac.isNumber(), entry.cost.mac.value, cost::bytesMoved(entry.cost));
  });
  TextTable table(1);
  std::vector<Cell> heading{{title, Style::Bold}, {"Nodes", Style::Bold}};
  for (const cost::Column& column : kColumns) heading.push_back({column.title, Style::Bold});
  table.addRow(heading);
  table.addRule();
  std::string formulas;
  for (const OperatorCost& entry : operators) {
    std::vector<Cell> row{{entry.op}, {std::to_string(entry.nodes)}};
    for (const cost::Column& column : kColumns) {
      const Count& count = entry.cost.*column.count;
      row.push_back({count == Count() ? "-" : count.isNumber() ? cost::brief(count, column.isBytes) : "formula"});
    }
    table.addRow(row);
    if (!entry.cost.mac.isNumber()) formulas += formulaLine(entry.op + " MAC", entry.cost.mac);
  }
  return table.render(color) + (formulas.empty() ? "" : "\n" + formulas) + "\n";
}

std::string totalsTable(const CostReport* before, const CostReport& after, bool color) {
  const std::vector<cost::Total> now = cost::totalsOf(after);
  const std::vector<cost::Total> old = before != nullptr ? cost::totalsOf(*before) : now;
  TextTable table(1);
  if (before == nullptr) table.addRow({{"Cost", Style::Bold}, {"Total", Style::Bold}});
  if (before != nullptr)
    table.addRow({{"Cost", Style::Bold}, {"Before", Style::Bold}, {"After", Style::Bold}, {"Change", Style::Bold}});
  table.addRule();
  std::string formulas;
  for (size_t i = 0; i < now.size(); ++i) {
    const auto& [title, count, isBytes] = now[i];
    const Count earlier = i < old.size() ? old[i].count : Count{0, {}, true};
    std::vector<Cell> row{{title}, {cellText(earlier, isBytes)}};
    if (before != nullptr) {
      row.push_back({cellText(count, isBytes)});
      row.push_back({cost::changeText(earlier, count), count.value < earlier.value ? Style::Good : Style::Bad});
    }
    table.addRow(row);
    const bool differs = earlier != count;
    if (differs && earlier.formula.size() > kWidestCell) formulas += formulaLine(title + ", before", earlier);
    if (count.formula.size() > kWidestCell) formulas += formulaLine(differs ? title + ", after" : title, count);
  }
  return table.render(color) + (formulas.empty() ? "" : "\n" + formulas);
}

/// The advice on dims comes before the tables, since their formulas can fill the screen.
std::string withRemarks(const std::string& tables, std::vector<std::string> remarks, const std::string& advice) {
  if (!advice.empty()) std::erase_if(remarks, [&](const std::string& remark) { return remark.ends_with(advice); });
  std::string text = (advice.empty() ? "" : advice + "\n\n") + tables + (remarks.empty() ? "" : "\n");
  for (const std::string& remark : remarks) text += remark + "\n";
  return text;
}

}  // namespace

std::string formatCostTable(const CostReport& cost, bool color) {
  return withRemarks(operatorTable(cost, "Operator", color) + totalsTable(nullptr, cost, color), cost::remarksOn(cost),
                     cost::adviceOnDims(cost));
}

std::string formatCostTable(const CostReport& before, const CostReport& after, bool color) {
  const std::string tables = operatorTable(before, "Before", color) + operatorTable(after, "After", color);
  return withRemarks(tables + totalsTable(&before, after, color), cost::remarksOn(before, after),
                     cost::adviceOnDims(after.freeDims.empty() ? before : after));
}

}  // namespace onnxslim
