#include "transforms/opset/call_sites.hpp"

#include "ir/walks.hpp"

namespace onnxslim {
namespace {

void keepCommon(Fact& common, const Fact& other) {
  if (common.kind != other.kind) common = {};
  if (common.type != other.type) common.type = DataType::Undefined;
  if (!common.shape || !other.hasRank(common.shape->size())) return common.shape.reset();
  for (size_t i = 0; i < common.shape->size(); ++i) {
    Dim& dim = (*common.shape)[i];
    if (!dim.isConstant() || dim != (*other.shape)[i]) dim = Dim::unknown();
  }
}

}  // namespace

CallSites::CallSites(Model& model) : called_(calledFunctions(model, *model.graph)) {
  if (model.functions.empty()) return;
  visitCalls(*model.graph);
  if (isComplete_) return;
  instances_.clear();
  facts_.clear();
}

void CallSites::visitCalls(Graph& graph) {
  for (const Node* node : nodesBelow(graph)) {
    if (node->function == nullptr) continue;
    isComplete_ &= node->expansion != nullptr;
    if (!isComplete_) return;
    match(*node->function->body, *node->expansion);
    visitCalls(*node->expansion);
  }
}

/// An expansion has the body's nodes in the body's order.
void CallSites::match(const Graph& body, const Graph& expansion) {
  isComplete_ &= body.nodes().size() == expansion.nodes().size();
  match(body.inputs, expansion.inputs);
  for (size_t i = 0; isComplete_ && i < body.nodes().size(); ++i) {
    const Node& node = *body.nodes()[i];
    Node& copy = *expansion.nodes()[i];
    instances_[&node].push_back(&copy);
    match(node.outputs, copy.outputs);
    const std::vector<Graph*> graphs = node.subgraphs();
    const std::vector<Graph*> copies = copy.subgraphs();
    isComplete_ &= graphs.size() == copies.size();
    for (size_t j = 0; isComplete_ && j < graphs.size(); ++j) match(*graphs[j], *copies[j]);
  }
}

void CallSites::match(const Values& values, const Values& copies) {
  for (size_t i = 0; i < values.size() && i < copies.size(); ++i) {
    if (values[i] == nullptr || copies[i] == nullptr) continue;
    const Fact& fact = copies[i]->fact;
    keepCommon(facts_.try_emplace(values[i], Fact{fact.kind, fact.type, fact.shape}).first->second, fact);
  }
}

std::span<Node* const> CallSites::instancesOf(const Node& node) const {
  const auto found = instances_.find(&node);
  return found != instances_.end() ? found->second : std::span<Node* const>();
}

Fact CallSites::factOf(const Value& value) const {
  const auto found = facts_.find(&value);
  return found != facts_.end() ? found->second : value.fact;
}

}  // namespace onnxslim
