#include "cleanup/cleanup.hpp"
#include "infer/quantized.hpp"

namespace onnxslim {
namespace {

/// A QuantizeLinear that undoes the DequantizeLinear before it.
Verdict skipRoundTrip(Node& quantize, Patch& patch) {
  const auto source = Dequantized::of(quantize.input(0));
  if (!source) return Verdict::noMatch();
  if (!source->isRestoredBy(quantize)) return Verdict::decline("the integers may change");
  return replaceWith(quantize, source->integers(), patch);
}

/// A pair between two layout nodes that can merge. The merged node again stands between two pairs, as runtimes want.
Verdict joinLayoutNodes(Node& second, Patch& patch) {
  const auto between = Dequantized::of(second.input(0));
  Value* moved = between && between->quantize != nullptr ? between->quantize->input(0) : nullptr;
  const Node* first = moved != nullptr ? moved->producer : nullptr;
  if (first == nullptr || !(second.op == Op::Transpose ? first->op == Op::Transpose : onlyReshapes(first->op)))
    return Verdict::noMatch();
  const auto source = Dequantized::of(first->input(0));
  if (!source) return Verdict::noMatch();
  if (!source->isRestoredBy(*between->quantize) || !between->isRestoredBy(*between->quantize))
    return Verdict::decline("the integers may change");
  Values inputs = second.inputs();
  inputs[0] = moved;
  return replaceIfGains(second, patch.addLike(second, inputs).output(), patch);
}

}  // namespace

Rule removeRequantization() {
  const auto apply = [](Node& node, Patch& patch) {
    return node.op == Op::QuantizeLinear ? skipRoundTrip(node, patch) : joinLayoutNodes(node, patch);
  };
  return {"remove-requantization",
          {Op::QuantizeLinear, Op::Transpose, Op::Reshape, Op::Flatten, Op::Squeeze, Op::Unsqueeze},
          apply,
          Rule::Group::Removal};
}

}  // namespace onnxslim
