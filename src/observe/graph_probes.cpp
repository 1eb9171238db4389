#include "observe/graph_probes.hpp"

#include <algorithm>

#include "ir/node_builder.hpp"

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
  Value* readings = GraphProbes(model, main, plan).build();
  if (readings == nullptr) readings = &model.newConstant(Tensor::scalar(DataType::Float, 0));
  addReadingsOutput(main, readings, name);
  return name;
}

void GraphProbes::record(Value* reading) {
  parts_.push_back(reading);
  ++count_;
}

Value* GraphProbes::add(Op op, Values inputs, Attributes attributes) {
  const std::string name = "probe" + std::to_string(model_.nodeCount());
  return &NodeBuilder(model_, graph_, position_).add(op, std::move(inputs), std::move(attributes), name);
}

Value* GraphProbes::reduce(const std::string& type, Value* x, int64_t axis) {
  Value* result =
      model_.opset() >= 18 ? add(Op::ReduceMax, {x, list({axis})}) : add(Op::ReduceMax, {x}, {{"axes", Ints{axis}}});
  result->producer->type = type;
  return result;
}

// For each result of a known rank, loading searches all the buffers that were freed before it, which for the probes of
// a long graph takes quadratic time.
Value* GraphProbes::flatten(Value* x) {
  if (flatShape_ == nullptr) flatShape_ = add(Op::Reshape, {list({-1}), add(Op::Identity, {list({-1})})});
  return add(Op::Reshape, {x, flatShape_});
}

Value* GraphProbes::build() {
  const std::vector<Node*> nodes = graph_.sort();
  plan_.atGraph(*this, graph_);
  for (Node* node : nodes) {
    position_ = node->position;
    plan_.atNode(*this, *node);
    if (node->op == Op::If) gatherFromBranches(*node);
    if (node->op == Op::Loop || node->op == Op::Scan) gatherFromBody(*node);
  }
  if (parts_.empty()) return nullptr;
  return reshape(add(Op::Concat, parts_, {{"axis", int64_t{0}}}), {count_});  // a Scan needs the shape of each result
}

void GraphProbes::gatherFromBranches(Node& node) {
  for (Graph* branch : node.subgraphs()) {
    GraphProbes inner(model_, *branch, plan_);
    Value* own = inner.build();
    if (own == nullptr) continue;
    for (Graph* each : node.subgraphs()) addReadingsOutput(*each, each == branch ? own : unreached({inner.count_}));
    parts_.push_back(&model_.addOutput(node));
    count_ += inner.count_;
  }
}

void GraphProbes::gatherFromBody(Node& node) {
  Graph* body = node.subgraph("body");
  if (body == nullptr) return;
  GraphProbes inner(model_, *body, plan_);
  Value* readings = inner.build();
  if (readings == nullptr) return;
  addReadingsOutput(*body, readings);
  for (Attribute& attribute : node.attributes) {
    auto* settings = std::get_if<Ints>(&attribute.content);
    if (settings != nullptr && attribute.name.starts_with("scan_output_")) settings->push_back(0);
  }
  Value* rounds = reshape(&model_.addOutput(node), {-1, inner.count_});
  rounds = add(Op::Concat, {rounds, unreached({1, inner.count_})}, {{"axis", int64_t{0}}});  // there may be no round
  parts_.push_back(reshape(reduce("ReduceMax", rounds, 0), {-1}));
  count_ += inner.count_;
}

Value* GraphProbes::unreached(const Ints& dims) {
  const std::vector<double> marks(static_cast<size_t>(dims.back()), -1);
  return &model_.newConstant(Tensor::ofNumbers(DataType::Float, dims, marks));
}

}  // namespace onnxslim
