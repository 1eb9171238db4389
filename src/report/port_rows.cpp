#include "report/port_rows.hpp"

#include <fmt/format.h>

#include <charconv>
#include <utility>

#include "report/text_table.hpp"

namespace onnxslim {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// Ports whose names differ in their first number alone, which counts up by one.
struct Run {
  std::vector<size_t> members;
  std::string folded;
  uint64_t first = 0;
};

}  // namespace

std::vector<PortSummary> foldRuns(const std::vector<PortSummary>& ports) {
  constexpr size_t kShortestRun = 3;
  std::vector<Run> runs;
  std::map<std::tuple<std::string, std::string, std::string>, size_t> open;
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::string& name = ports[i].name;
    const size_t start = std::min(name.find_first_of(kDigits), name.size());
    const size_t end = std::min(name.find_first_not_of(kDigits, start), name.size());
    uint64_t number = 0;
    std::from_chars(name.data() + start, name.data() + end, number);
    const bool counts = std::to_string(number) == name.substr(start, end - start);  // not with leading zeros
    const std::tuple key{name.substr(0, start), name.substr(end), describePort(ports[i])};
    const auto run = open.find(key);
    if (counts && run != open.end() && number == runs[run->second].first + runs[run->second].members.size()) {
      Run& extended = runs[run->second];
      extended.members.push_back(i);
      extended.folded = fmt::format("{}{{{}..{}}}{}", name.substr(0, start), extended.first, number, name.substr(end));
      continue;
    }
    if (counts) open[key] = runs.size();
    runs.push_back({{i}, name, number});
  }
  std::map<size_t, PortSummary> rows;
  for (const Run& run : runs) {
    const bool folds = run.members.size() >= kShortestRun;
    for (const size_t member : run.members) {
      if (!folds || member == run.members.front()) rows[member] = ports[member];
    }
    if (folds) rows[run.members.front()].name = run.folded;
  }
  std::vector<PortSummary> folded;
  folded.reserve(rows.size());
  for (auto& [index, row] : rows) folded.push_back(std::move(row));
  return folded;
}

std::string describePort(const PortSummary& port) {
  if (!port.shape) return port.type;
  std::string dims;
  for (const PortSummary::Axis& axis : *port.shape) {
    const auto* name = std::get_if<std::string>(&axis);
    if (!dims.empty()) dims += ", ";
    if (name == nullptr) {
      dims += std::to_string(std::get<int64_t>(axis));
    } else {
      dims += name->empty() ? "?" : *name;
    }
  }
  return port.type + "[" + dims + "]";
}

std::string describeTensor(const TensorSummary& tensor) {
  return describePort({{}, tensor.type, std::vector<PortSummary::Axis>(tensor.shape.begin(), tensor.shape.end())});
}

std::string formatPorts(const ModelSummary& model, bool color) {
  TextTable table(3);
  for (const auto& [title, ports] : {std::pair("Inputs", &model.inputs), std::pair("Outputs", &model.outputs)}) {
    std::string heading = title;
    for (const PortSummary& port : foldRuns(*ports)) {
      table.addRow({{std::exchange(heading, {}), TextTable::Style::Bold}, {port.name}, {describePort(port)}});
    }
  }
  return table.render(color);
}

}  // namespace onnxslim
