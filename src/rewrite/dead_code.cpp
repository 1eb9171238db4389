#include "rewrite/dead_code.hpp"

#include <algorithm>

namespace onnxslim {
namespace {

/// A node with no outputs at all can only be there for an effect.
bool isDead(const Node& node) {
  const auto isUnread = [](const Value* output) {
    return output == nullptr || (output->uses().empty() && !output->pinned);
  };
  return node.isAttached() && !node.outputs.empty() && std::ranges::all_of(node.outputs, isUnread);
}

void detach(Node& node, std::vector<Node*>& candidates) {
  node.detach();
  for (const Value* input : node.inputs()) {
    if (input != nullptr && input->producer != nullptr) candidates.push_back(input->producer);
  }
  for (const Graph* graph : node.subgraphs()) {
    detach(*graph->sink, candidates);
    for (Node* inner : graph->nodes()) {
      if (inner->isAttached() && inner->graph == graph) detach(*inner, candidates);
    }
  }
}

}  // namespace

size_t eraseDead(std::vector<Node*> candidates) {
  size_t erased = 0;
  while (!candidates.empty()) {
    Node* node = candidates.back();
    candidates.pop_back();
    if (!isDead(*node)) continue;
    detach(*node, candidates);
    ++erased;
  }
  return erased;
}

size_t eraseDead(Model& model) {
  std::vector<Node*> candidates;
  forEachGraph(*model.graph, [&](const Graph& graph) {
    candidates.insert(candidates.end(), graph.nodes().begin(), graph.nodes().end());
  });
  return eraseDead(std::move(candidates));
}

}  // namespace onnxslim
