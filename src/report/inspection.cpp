#include <algorithm>
#include <set>
#include <utility>

#include "report/changes.hpp"
#include "report/port_rows.hpp"

namespace onnxslim {
namespace {

using Cell = TextTable::Cell;
using Style = TextTable::Style;

std::string headingOf(const ModelSummary& model, bool color) {
  TextTable table(2);
  table.addRow({{"Model  ", Style::Bold}, {model.path.string()}});
  table.addRow({{"Opsets ", Style::Bold}, {describeOpsets(model)}});
  return table.render(color);
}

std::string tensorsOf(const ModelSummary& model, bool color) {
  if (model.largestTensors.empty()) return {};
  TextTable table(2);
  table.addRow({{"Largest tensors", Style::Bold}, {"Type", Style::Bold}, {"Size", Style::Bold}});
  table.addRule();
  for (const TensorSummary& tensor : model.largestTensors)
    table.addRow({{tensor.name}, {describeTensor(tensor)}, {formatBytes(tensor.bytes)}});
  return table.render(color) + "\n";
}

std::string operatorsOf(const std::vector<ModelSummary>& models, bool color) {
  TextTable table(1);
  const auto addRow = [&](Cell title, const auto& cellOf) {
    std::vector<Cell> row{std::move(title)};
    for (const ModelSummary& model : models) row.push_back(cellOf(model));
    table.addRow(std::move(row));
  };
  addRow({"Operator", Style::Bold}, [&](const ModelSummary& model) {
    const bool isUnique = std::ranges::count(models, model.name, &ModelSummary::name) == 1;
    return Cell{isUnique ? model.name : model.path.string(), Style::Bold};
  });
  table.addRule();
  std::set<std::string> ops;
  for (const ModelSummary& model : models) {
    for (const auto& [op, count] : model.ops) ops.insert(op);
  }
  for (const std::string& op : ops) {
    addRow({op}, [&](const ModelSummary& model) {
      return Cell{std::to_string(model.ops.contains(op) ? model.ops.at(op) : 0)};
    });
  }
  table.addRule();
  addRow({"Nodes", Style::Bold}, [](const ModelSummary& model) { return Cell{std::to_string(model.nodes)}; });
  addRow({"Size", Style::Bold}, [](const ModelSummary& model) { return Cell{formatBytes(model.bytes)}; });
  return table.render(color);
}

}  // namespace

std::string formatInspection(const std::vector<ModelSummary>& models, bool color) {
  std::string text;
  for (const ModelSummary& model : models)
    text += headingOf(model, color) + formatPorts(model, color) + "\n" + tensorsOf(model, color);
  return models.empty() ? text : text + operatorsOf(models, color);
}

}  // namespace onnxslim
