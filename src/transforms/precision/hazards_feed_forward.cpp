#include <algorithm>
#include <unordered_set>

#include "transforms/precision/hazards.hpp"

namespace onnxslim::precision {
namespace {

bool isLinear(const Node* node) {
  return node != nullptr && (node->op == Op::MatMul || node->op == Op::Gemm) && node->input(1)->constant;
}

/// A linear layer's result, or a part of it, that has no other reader.
bool isLinearResult(const Value* value) {
  const Node* node = value->producer;
  if (node == nullptr || value->uses().size() != 1) return false;
  const bool isBiased =
      node->op == Op::Add && (isLinear(node->input(0)->producer) || isLinear(node->input(1)->producer));
  return isLinear(node) || isBiased || node->op == Op::Split || node->op == Op::Slice;
}

/// The last linear layer of a feed-forward block such as SwiGLU, which reads the product of two activations.
bool projectsProduct(const Node* node) {
  const Node* product = isLinear(node) ? node->input(0)->producedBy(Op::Mul) : nullptr;
  return product != nullptr &&
         std::ranges::none_of(product->inputs(), [](const Value* x) { return x->constant.has_value(); }) &&
         std::ranges::any_of(product->inputs(), isLinearResult);
}

/// The sums that a value goes into, one after the other.
struct ResidualStream {
  std::vector<const Value*> values;
  bool hasOutliers = false;
};

ResidualStream residualStreamFrom(const Value& start, const Ranges& ranges) {
  constexpr double kOutlier = 256;
  const auto isLarge = [&](const Value* term) {
    return term != nullptr && !term->constant && ranges.of(*term).value_or(kOutlier) >= kOutlier;
  };
  ResidualStream stream{{&start}, isLarge(start.producer->input(2))};  // a Gemm may have taken in the first sum
  std::unordered_set<const Value*> seen;
  for (size_t i = 0; i < stream.values.size(); ++i) {
    for (const Use& use : stream.values[i]->uses()) {
      const Node& node = *use.node;
      const bool isFused = node.op == Op::MsSkipLayerNormalization || node.op == Op::MsSkipSimplifiedLayerNormalization;
      if (node.op != Op::Add && !isFused && (node.op != Op::Gemm || use.index != 2)) continue;
      const Value* sum = node.output(isFused ? 3 : 0);
      stream.hasOutliers |= node.op == Op::Gemm ? isLarge(sum) : isLarge(node.input(0)) || isLarge(node.input(1));
      if (sum != nullptr && seen.insert(sum).second) stream.values.push_back(sum);
    }
  }
  return stream;
}

}  // namespace

void keepFeedForwardOutliers(Sites& sites, const Ranges& ranges) {
  for (const Value* value : sites.values()) {
    if (!projectsProduct(value->producer)) continue;
    const ResidualStream stream = residualStreamFrom(*value, ranges);
    if (!stream.hasOutliers) continue;
    for (const Value* each : stream.values)
      keepValue(sites, *each, "comes from a gated layer that may give huge outliers");
  }
}

}  // namespace onnxslim::precision
