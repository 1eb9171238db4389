// The factors are what measuring each layer shows in SmolLM2, GPT-2, Flan-T5 and MiniLM.
#include "transforms/quantize/guessed_loss.hpp"

#include <algorithm>
#include <cmath>

#include "ir/walks.hpp"

namespace onnxslim::quantize {
namespace {

/// For each node, the most products that lie on a way to it within its graph.
std::unordered_map<const Node*, int> depthsOf(Model& model, const std::unordered_set<const Node*>& products) {
  std::unordered_map<const Node*, int> depths;
  for (const Node* node : nodesBelow(*model.graph)) {
    int depth = 0;
    for (const Value* input : node->inputs()) {
      if (input != nullptr && depths.contains(input->producer)) depth = std::max(depth, depths.at(input->producer));
    }
    depths[node] = depth + (products.contains(node) ? 1 : 0);
  }
  return depths;
}

/// Whether the result is added to other activations, perhaps after its bias.
bool joinsResidual(const Value& result) {
  return std::ranges::any_of(result.uses(), [](const Use& use) {
    const Node& node = *use.node;
    if (node.op == Op::Add && node.input(1 - use.index)->constant) return joinsResidual(*node.output());
    return node.op == Op::Add || node.op == Op::MsSkipLayerNormalization ||
           node.op == Op::MsSkipSimplifiedLayerNormalization;
  });
}

/// Where several queries share each key and value, an error in those reaches them all.
double sharingOf(const Node& product, int64_t channels, int64_t widestSibling) {
  for (const Use& use : product.output()->uses()) {
    const Node& attention = *use.node;
    if (attention.op != Op::MsGroupQueryAttention || attention.input(1) != nullptr) continue;
    const auto heads = static_cast<double>(attention.intAttribute("num_heads", 1));
    const auto groups = static_cast<double>(attention.intAttribute("kv_num_heads", 1));
    return 4 * heads / std::max(heads + 2 * groups, 1.0);  // all three are packed
  }
  return std::pow(static_cast<double>(widestSibling) / static_cast<double>(channels), 1.4);
}

}  // namespace

std::unordered_map<const Weight*, double> guessLosses(Model& model, const std::vector<Weight>& weights) {
  constexpr double kAtResidual = 1.5;
  constexpr double kAtEitherEnd = 1.6;
  constexpr double kShareAtStart = 0.1;
  constexpr double kShareAtEnd = 0.06;
  constexpr double kPowerOfSize = 1.02;  // of two layers that are otherwise alike, the larger gains more per byte
  std::unordered_set<const Node*> products;
  std::unordered_map<const Value*, int64_t> widestByInput;
  for (const Weight& weight : weights) {
    for (const Reader& reader : weight.readers) {
      if (reader.kind != Reader::Kind::Product) continue;
      products.insert(reader.node);
      int64_t& widest = widestByInput[reader.node->input(0)];
      widest = std::max(widest, weight.channels());
    }
  }
  const std::unordered_map<const Node*, int> depths = depthsOf(model, products);
  std::unordered_map<const Graph*, int> deepest;
  for (const Node* node : nodesBelow(*model.graph))
    deepest[node->graph] = std::max(deepest[node->graph], depths.at(node));

  std::unordered_map<const Weight*, double> losses;
  for (const Weight& weight : weights) {
    double factor = 1;
    for (const Reader& reader : weight.readers) {
      const Node& node = *reader.node;
      if (reader.kind != Reader::Kind::Product || weight.basis) continue;
      const double place = static_cast<double>(depths.at(&node)) / deepest.at(node.graph);
      factor = std::max(factor, sharingOf(node, weight.channels(), widestByInput.at(node.input(0))) *
                                    (joinsResidual(*node.output()) ? kAtResidual : 1) *
                                    (place <= kShareAtStart || place >= 1 - kShareAtEnd ? kAtEitherEnd : 1));
    }
    losses[&weight] = factor * std::pow(static_cast<double>(weight.matrix.count()), kPowerOfSize);
  }
  return losses;
}

}  // namespace onnxslim::quantize
