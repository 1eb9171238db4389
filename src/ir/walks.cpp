#include "ir/walks.hpp"

#include <algorithm>
#include <unordered_set>

namespace onnxslim {

std::vector<Node*> nodesBelow(Graph& root) {
  std::vector<Node*> nodes;
  forEachGraph(root, [&](Graph& graph) { std::ranges::copy(graph.sort(), std::back_inserter(nodes)); });
  return nodes;
}

Values readsOf(const Node& node) {
  Values reads = node.captures();
  std::ranges::copy_if(node.inputs(), std::back_inserter(reads), [](const Value* input) { return input != nullptr; });
  return reads;
}

std::unordered_set<const Node*> withAncestors(std::vector<const Node*> nodes) {
  std::unordered_set<const Node*> found;
  while (!nodes.empty()) {
    const Node& node = *nodes.back();
    nodes.pop_back();
    if (!found.insert(&node).second) continue;
    for (const Value* value : readsOf(node)) {
      if (value->producer != nullptr) nodes.push_back(value->producer);
    }
  }
  return found;
}

std::vector<Function*> calledFunctions(Model& model, Graph& caller) {
  if (model.functions.empty()) return {};
  std::unordered_set<const Function*> seen{nullptr};
  for (std::vector<Graph*> pending{&caller}; !pending.empty();) {
    Graph& next = *pending.back();
    pending.pop_back();
    for (const Node* node : nodesBelow(next)) {
      if (seen.insert(node->function).second) pending.push_back(node->function->body);
    }
  }
  std::vector<Function*> called;
  for (Function& function : model.functions) {
    if (seen.contains(&function)) called.push_back(&function);
  }
  return called;
}

}  // namespace onnxslim
