#include "transforms/precision/sites.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "ir/roles.hpp"
#include "proto/element_types.hpp"

namespace onnxslim::precision {
namespace {

/// ONNX Runtime's operators that take one float type throughout, but for a norm's statistics.
bool isFusedInBothTypes(const Node& node) {
  const bool isEarlyNorm = node.op == Op::Foreign && node.domain.empty() && hasAnyTrait(namesakeOf(node), kLayerNorm);
  return isEarlyNorm || hasAnyTrait(node.op, kOneFloatType);
}

bool isStatistic(const Node& node, size_t output) {
  return hasAnyTrait(namesakeOf(node), kLayerNorm) && (output == 1 || output == 2);
}

/// It has a type of its own, and keeps it. ONNX Runtime would cast an empty one back, and then fail to transpose it.
bool isIgnoredRoi(const Node& node, size_t input) {
  return node.op == Op::Resize && node.version >= 11 && input == 1 &&
         node.stringAttribute("coordinate_transformation_mode", "") != "tf_crop_and_resize";
}

bool isUntyped(const Value* value) {
  return value != nullptr && (value->fact.kind == Fact::Kind::Other || !isKnown(value->fact.type));
}

std::string obstacleOf(const Node& node) {
  const bool isKnownOperator = (node.op != Op::Foreign && node.op != Op::Call) || isFusedInBothTypes(node);
  if (!isKnownOperator) return "nothing is known of the operator";
  const bool holdsThresholds = node.domain == "ai.onnx.ml";  // in attributes, which must have the input's type
  if (!node.subgraphs().empty() || node.type == "BitCast" || node.op == Op::Constant || holdsThresholds) {
    return "the operator cannot be converted";
  }
  const auto isReadUntyped = [](const Value* output) { return isUntyped(output) && !output->uses().empty(); };
  if (std::ranges::any_of(node.inputs(), isUntyped) || std::ranges::any_of(node.outputs, isReadUntyped)) {
    return "the type of one of its values is not known";
  }
  return {};
}

void addInput(Site& site, Graph& graph, size_t index) {
  if (index >= graph.inputs.size()) return;
  site.results.push_back(graph.inputs[index]);
  site.ports.push_back(&graph.inputPorts[index]);
}

void addOutput(Site& site, Graph& graph, size_t index) {
  if (index >= graph.outputPorts.size()) return;
  site.reads.push_back({graph.sink, index});
  site.ports.push_back(&graph.outputPorts[index]);
}

/// An input that is also an output has one name, and so one type.
std::vector<Site> portsOf(Graph& main) {
  std::vector<Site> sites;
  std::map<std::string_view, size_t> byName;
  const auto siteOf = [&](const Port& port) -> Site& {
    const auto [entry, isNew] = byName.try_emplace(port.name, sites.size());
    if (isNew) sites.push_back({Site::Kind::ModelPort});
    return sites[entry->second];
  };
  for (size_t i = 0; i < main.inputs.size(); ++i) addInput(siteOf(main.inputPorts[i]), main, i);
  for (size_t i = 0; i < main.outputPorts.size(); ++i) addOutput(siteOf(main.outputPorts[i]), main, i);
  return sites;
}

}  // namespace

Sites::Sites(Model& model, DataType from, DataType to)
    : from_(from), to_(to), results_(model.valueCount(), kFixed), reads_(model.nodeCount()) {
  for (Site& site : portsOf(*model.graph)) addBoundary(std::move(site));
  addGraph(*model.graph, false);
}

size_t Sites::ofRead(const Use& use) const {
  const bool isListed = use.node->id < reads_.size() && use.index < reads_[use.node->id].size();
  return isListed ? reads_[use.node->id][use.index] : kFixed;
}

void Sites::setRead(const Use& use, size_t site) {
  reads_[use.node->id].resize(use.node->inputs().size(), kFixed);
  reads_[use.node->id][use.index] = site;
}

void Sites::add(Site site) {
  for (const Use& read : site.reads) setRead(read, sites_.size());
  for (const Value* result : site.results) {
    results_[result->id] = sites_.size();
    if (result->pinned) site.keep("something that cannot be converted refers to its result by name");
  }
  sites_.push_back(std::move(site));
}

void Sites::addGraph(Graph& graph, bool isOpaque) {
  const auto list = [&](const Values& values) {
    std::ranges::copy_if(values, std::back_inserter(values_), [&](const Value* value) { return concerns(value); });
  };
  list(graph.inputs);
  list(graph.opaqueValues);
  for (Node* node : graph.sort()) {
    const bool isControlFlow = node->op == Op::If || node->op == Op::Loop || node->op == Op::Scan;
    for (Graph* nested : node->subgraphs()) addGraph(*nested, isOpaque || !isControlFlow);
    if (isControlFlow && !isOpaque) {
      addControlFlow(*node);
    } else {
      addOperator(*node, isOpaque);
    }
    list(node->outputs);
  }
}

void Sites::addOperator(Node& node, bool isOpaque) {
  Site site{Site::Kind::Operator, &node};
  site.keep(isOpaque ? "it is part of an operator that cannot be converted" : obstacleOf(node));
  const bool isFused = isFusedInBothTypes(node);
  const bool takesEither = !isOpaque && (node.op == Op::Cast || node.op == Op::Shape || node.op == Op::Size);
  bool isConcerned = false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!concerns(node.input(i))) continue;
    isConcerned |= !takesEither;
    if (takesEither) {
      setRead({&node, i}, kEither);
    } else if (isFused || (allowsInput(node, i, to_) && !isIgnoredRoi(node, i))) {
      site.reads.push_back({&node, i});
    }
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!concerns(node.outputs[i])) continue;
    isConcerned = true;
    if (isFused ? !isStatistic(node, i) : allowsOutput(node, i, to_)) site.results.push_back(node.outputs[i]);
  }
  if (!isConcerned) return;
  const bool statesType = node.op == Op::Cast || node.op == Op::ConstantOfShape || node.op == Op::SequenceEmpty ||
                          node.findAttribute("dtype") != nullptr;
  if (site.reads.empty() && (site.results.empty() || !statesType)) {
    site.keep("the operator has no " + std::string(nameOf(to_)) + " form in this opset");
  }
  add(std::move(site));
}

void Sites::addBoundary(Site site) {
  std::erase(site.results, nullptr);
  Values ends = site.results;
  for (const Use& read : site.reads) ends.push_back(read.node->input(read.index));
  const auto isConcerned = [&](const Value* value) { return concerns(value); };
  if (std::ranges::none_of(ends, isConcerned)) return;
  const auto isOptional = [](const Port* port) { return port->declared.kind == Fact::Kind::Other; };
  if (!std::ranges::all_of(ends, isConcerned) || std::ranges::any_of(site.ports, isOptional)) {
    site.keep("the type of one of its values is not known");
  }
  add(std::move(site));
}

void Sites::addControlFlow(Node& node) {
  if (node.op == Op::Loop) return addIteration(node, 2, 1, std::max<size_t>(node.inputs().size(), 2) - 2);
  if (node.op == Op::Scan) {
    const auto scanned = static_cast<size_t>(node.intAttribute("num_scan_inputs", 0));
    return addIteration(node, 0, 0, node.inputs().size() - std::min(scanned, node.inputs().size()));
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Site site{Site::Kind::ControlFlowValue, &node, {}, {node.outputs[i]}};
    for (Graph* branch : node.subgraphs()) addOutput(site, *branch, i);
    addBoundary(std::move(site));
  }
}

/// The node and its body have their states from input `firstState` on; the body gives them from `firstResult` on.
void Sites::addIteration(Node& node, size_t firstState, size_t firstResult, size_t states) {
  Graph* body = node.subgraph("body");
  if (body == nullptr) return;
  const auto addEnd = [&](Site& site, size_t index) {
    addOutput(site, *body, firstResult + index);
    site.results.push_back(node.output(index));
  };
  for (size_t i = firstState; i < node.inputs().size(); ++i) {
    Site site{Site::Kind::ControlFlowValue, &node, {{&node, i}}};
    addInput(site, *body, i);
    if (i - firstState < states) addEnd(site, i - firstState);
    addBoundary(std::move(site));
  }
  for (size_t i = states; firstResult + i < body->outputPorts.size(); ++i) {
    Site site{Site::Kind::ControlFlowValue, &node};
    addEnd(site, i);
    addBoundary(std::move(site));
  }
}

std::optional<size_t> softmaxInputOf(const Node& node) {
  return node.op == Op::Softmax ? std::optional<size_t>(0) : inputWith(node.op, Role::Addend);
}

}  // namespace onnxslim::precision
