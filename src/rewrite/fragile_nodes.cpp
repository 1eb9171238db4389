#include "rewrite/fragile_nodes.hpp"

#include <algorithm>

namespace onnxslim {
namespace {

bool quantizesDynamically(const Node& node) {
  return node.op == Op::MsDynamicQuantizeMatMul || node.op == Op::DynamicQuantizeLinear;
}

bool isPhaseOfSpectrum(const Node& node) {
  constexpr size_t kMostNodes = 24;
  std::vector<const Node*> above{&node};
  for (size_t i = 0; node.op == Op::Atan && i < above.size() && i < kMostNodes; ++i) {
    if (above[i]->op == Op::STFT || above[i]->op == Op::DFT) return true;
    for (const Value* input : above[i]->inputs()) {
      if (input != nullptr && input->producer != nullptr) above.push_back(input->producer);
    }
  }
  return false;
}

}  // namespace

std::unordered_set<const Node*> fragileNodes(const Graph& graph, bool beforeQuantizing) {
  std::vector<const Node*> pending;
  std::ranges::copy_if(graph.nodes(), std::back_inserter(pending), [&](const Node* node) {
    return node->isAttached() && (isPhaseOfSpectrum(*node) || (beforeQuantizing && quantizesDynamically(*node)));
  });
  std::unordered_set<const Node*> fragile;
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!fragile.insert(&node).second) continue;
    for (const Values& values : {node.inputs(), node.captures()}) {
      for (const Value* value : values) {
        if (value != nullptr && value->producer != nullptr) pending.push_back(value->producer);
      }
    }
  }
  return fragile;
}

}  // namespace onnxslim
