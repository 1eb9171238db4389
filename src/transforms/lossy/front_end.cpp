#include "transforms/lossy/front_end.hpp"

#include <algorithm>

#include "ir/walks.hpp"

namespace onnxslim {
namespace {

/// As against an activation, a norm or an attention, which belong to a learned network.
bool mayShapeSpectrum(const Node& node, int layersAfter) {
  using enum Op;
  if (node.op == Relu) return layersAfter == 0;
  if (isUnary(node.op)) return node.op == Abs || node.op == Sqrt || node.op == Neg || node.op == Cast;
  return node.op != Softmax && node.op != LogSoftmax && !hasAnyTrait(node.op, kRecurs | kAttends | kLayerNorm) &&
         node.subgraphs().empty() && node.domain != kMicrosoft;
}

bool takesSpectrum(const Node* node) { return appliesWeight(*node) || node->op == Op::STFT || node->op == Op::DFT; }

}  // namespace

const Value* constantBehind(const Value& value) {
  const Node* node = value.producer;
  if (node != nullptr && (node->op == Op::Cast || node->op == Op::Transpose)) return constantBehind(*node->input(0));
  return value.constant ? &value : nullptr;
}

bool appliesWeight(const Node& node) {
  const auto isConstant = [](const Value* input) { return input != nullptr && constantBehind(*input) != nullptr; };
  return (hasAnyTrait(node.op, kMultiplies | kConvolves) || node.op == Op::Einsum) &&
         std::ranges::any_of(node.inputs(), isConstant);
}

std::unordered_set<const Node*> nodesOfLogSpectra(Model& model) {
  std::unordered_set<const Node*> all;
  for (const Node* log : nodesBelow(*model.graph)) {
    if (log->op != Op::Log && log->op != Op::ReduceLogSum) continue;
    std::unordered_set<const Node*> found{log};
    for (std::vector<std::pair<const Node*, int>> pending{{log, 0}}; !pending.empty();) {
      const auto [node, layers] = pending.back();
      pending.pop_back();
      for (const Value* input : node->inputs()) {
        const Node* source = input != nullptr && isFloat(input->type()) ? input->producer : nullptr;
        if (source == nullptr || all.contains(source) || !mayShapeSpectrum(*source, layers)) continue;
        const int depth = layers + (appliesWeight(*source) ? 1 : 0);
        if (depth <= kMostFrontEndLayers && found.insert(source).second) pending.emplace_back(source, depth);
      }
    }
    if (std::ranges::any_of(found, takesSpectrum)) all.merge(found);
  }
  return all;
}

}  // namespace onnxslim
