#include "observe/graph_probes.hpp"

#include <algorithm>

namespace onnxslim {
namespace {

void addReadingsOutput(Graph& graph, Value* readings, const std::string& name = "readings") {
  Values outputs = graph.outputs();
  outputs.push_back(readings);
  graph.sink->setInputs(std::move(outputs));
  graph.outputPorts.push_back({name, {Fact::Kind::Tensor, DataType::Float}});
}

}  // namespace

std::string GraphProbes::insert(Model& model, const std::function<void(GraphProbes&, Graph&)>& atGraph,
                                const std::function<void(GraphProbes&, Node&)>& atNode) {
  Graph& main = *model.graph;
  std::string name = "readings";
  const auto isTaken = [&](const std::vector<Port>& ports) { return std::ranges::count(ports, name, &Port::name) > 0; };
  while (isTaken(main.inputPorts) || isTaken(main.outputPorts)) name += "_";
  const Plan plan{atGraph, atNode};
  Value* readings = GraphProbes(model, main, plan).gatherReadings();
  if (readings == nullptr) readings = &model.newConstant(Tensor::scalar(DataType::Float, 0));
  addReadingsOutput(main, readings, name);
  return name;
}

void GraphProbes::record(Value* reading) {
  parts_.push_back(reading);
  ++count_;
}

void GraphProbes::admit(Node& node, const Node* original) {
  node.output()->name = "probe" + std::to_string(node.id);
  NodeBuilder::admit(node, original);
}

// For each result of a known rank, loading searches all the buffers that were freed before it, which for the probes of
// a long graph takes quadratic time.
Value* GraphProbes::flatten(Value* x) {
  if (flatShape_ == nullptr) flatShape_ = add(Op::Reshape, {list({-1}), add(Op::Identity, {list({-1})})});
  return add(Op::Reshape, {x, flatShape_});
}

Value* GraphProbes::gatherReadings() {
  const std::vector<Node*> nodes = graph_.sort();
  plan_.atGraph(*this, graph_);
  for (Node* node : nodes) {
    setPosition(node->position);
    plan_.atNode(*this, *node);
    if (node->op == Op::If) gatherFromBranches(*node);
    if (node->op == Op::Loop || node->op == Op::Scan) gatherFromBody(*node);
  }
  if (parts_.empty()) return nullptr;
  return build::reshape(*this, build::concat(*this, parts_, 0), {count_});  // a Scan needs the shape of each result
}

void GraphProbes::gatherFromBranches(Node& node) {
  for (Graph* branch : node.subgraphs()) {
    GraphProbes inner(model(), *branch, plan_);
    Value* own = inner.gatherReadings();
    if (own == nullptr) continue;
    for (Graph* each : node.subgraphs()) addReadingsOutput(*each, each == branch ? own : unreached({inner.count_}));
    parts_.push_back(&model().addOutput(node));
    count_ += inner.count_;
  }
}

void GraphProbes::gatherFromBody(Node& node) {
  Graph* body = node.subgraph("body");
  if (body == nullptr) return;
  GraphProbes inner(model(), *body, plan_);
  Value* readings = inner.gatherReadings();
  if (readings == nullptr) return;
  addReadingsOutput(*body, readings);
  for (Attribute& attribute : node.attributes) {
    auto* settings = std::get_if<Ints>(&attribute.content);
    if (settings != nullptr && attribute.name.starts_with("scan_output_")) settings->push_back(0);
  }
  Value* rounds = build::reshape(*this, &model().addOutput(node), {-1, inner.count_});
  rounds = build::concat(*this, {rounds, unreached({1, inner.count_})}, 0);  // there may be no round
  parts_.push_back(build::reshape(*this, build::reduce(*this, Op::ReduceMax, rounds, {0}), {-1}));
  count_ += inner.count_;
}

Value* GraphProbes::unreached(const Ints& dims) {
  const std::vector<double> marks(static_cast<size_t>(dims.back()), -1);
  return &model().newConstant(Tensor::ofNumbers(DataType::Float, dims, marks));
}

}  // namespace onnxslim
