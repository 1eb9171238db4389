// What ONNX Runtime's optimizer does around a DequantizeLinear. It adds a Quantize/Dequantize pair after each node that
// only carries the numbers on. It removes no-ops, and cancels Transpose nodes across pairs. Then it merges two pairs in
// a row into one, with a scale of its own choice if theirs differ. Which of these steps it takes depends on the opset,
// on the shapes that it knows and on nodes far away, so the tests here ask what it may do.
#include <algorithm>
#include <array>

#include "infer/foldable.hpp"
#include "infer/operands.hpp"
#include "infer/quantized.hpp"
#include "target/onnxruntime_faults.hpp"

namespace onnxslim {
namespace {

bool endsPair(const Value& value) {
  const auto dequantized = Dequantized::of(&value);
  return dequantized && dequantized->quantize != nullptr;
}

bool hasOneScale(const Node& node) { return scalarOf(node.input(1)).has_value(); }

bool quantizes(const Use& use) { return isQuantize(use.node->op) && use.index == 0; }

/// The optimizer replaces an If whose condition it can fold with the branch.
bool leavesInlinedBranch(const Use& use) {
  const Node* owner = use.node->op == Op::Return ? use.node->graph->owner : nullptr;
  return owner != nullptr && owner->op == Op::If && isFoldable(*owner->input(0)) && use.index < owner->outputs.size() &&
         owner->outputs[use.index] != nullptr;
}

/// A Reshape that keeps the rank may turn into a Transpose, and reshaping nodes in a row into such a Reshape.
bool mayCancel(const Node& carrier) {
  const Value& input = *carrier.input(0);
  const Shape* before = input.shape();
  const Shape* after = carrier.output()->shape();
  if (carrier.op == Op::Transpose) return true;
  if (onlyReshapes(carrier.op) && input.producer != nullptr && onlyReshapes(input.producer->op)) return true;
  return carrier.op == Op::Reshape && (before == nullptr || after == nullptr || before->size() == after->size());
}

/// A pair that stands next to a third one may get another scale first.
bool mayMergeInexactly(const Node& dequantize, const Node& quantize) {
  if (!hasOneScale(quantize) || dequantize.input(0)->type() != quantize.output()->type()) return false;
  if (scalarOf(dequantize.input(1)) != scalarOf(quantize.input(1)) ||
      scalarOf(dequantize.input(2)) != scalarOf(quantize.input(2))) {
    return true;
  }
  if (endsPair(*dequantize.output()) && endsPair(*dequantize.input(0)->producer->input(0))) return true;
  return std::ranges::any_of(quantize.output()->uses(), [](const Use& use) {
    return isDequantize(use.node->op) && std::ranges::any_of(use.node->output()->uses(), quantizes);
  });
}

/// Another reader keeps two pairs apart, unless it only reads the shape, which the runtime may know.
bool mayMergeAtOnce(const Node& dequantize, const Node& quantize) {
  const auto mayGo = [&](const Use& use) {
    return use.node == &quantize || use.node->op == Op::Shape || use.node->op == Op::Size;
  };
  return endsPair(*dequantize.output()) && dequantize.input(0)->uses().size() == 1 &&
         std::ranges::all_of(dequantize.output()->uses(), mayGo) && mayMergeInexactly(dequantize, quantize);
}

}  // namespace

bool carriesPair(const Use& use) {
  constexpr std::array kCarriers{Op::MaxPool, Op::Reshape, Op::Slice, Op::Squeeze, Op::Transpose, Op::Unsqueeze};
  return use.index == 0 && use.node->output() != nullptr && std::ranges::count(kCarriers, use.node->op) > 0;
}

bool failsIfCarried(const Value& value, int opset) {
  const Node* dequantize = value.producedBy(Op::DequantizeLinear);
  return opset >= kFirstOpsetWithInt8Fault && dequantize != nullptr && hasOneScale(*dequantize) &&
         dequantize->input(2) != nullptr && dequantize->input(2)->type() == DataType::Int8 &&
         !dequantize->input(0)->constant;
}

bool misreadsDequantized(const Use& first, int opset) {
  const Node* dequantize = first.node->input(first.index)->producer;
  if (dequantize == nullptr || !isDequantize(dequantize->op) || !hasOneScale(*dequantize)) return false;
  if (quantizes(first)) return mayMergeAtOnce(*dequantize, *first.node);
  struct Step {
    Use use;
    bool isCarried = false;
    bool mayMeet = false;
    /// Whether it lies behind a call, a branch or a no-op. Other carriers get their pairs from `addInt8Pairs`.
    bool isHidden = false;
  };
  for (std::vector<Step> pending{{first}}; !pending.empty();) {
    auto [use, isCarried, mayMeet, isHidden] = pending.back();
    pending.pop_back();
    const Node& node = *use.node;
    if (isCarried && node.graph != node.input(use.index)->graph) return true;
    if (mayMeet && quantizes(use) && mayMergeInexactly(*dequantize, node)) return true;
    if (isHidden && carriesPair(use) && failsIfCarried(*dequantize->output(), opset)) return true;
    isHidden |= !carriesPair(use);
    const Value* next = node.output();
    if (node.expansion != nullptr && use.index < node.expansion->inputs.size()) {
      next = node.expansion->inputs[use.index];
    } else if (leavesInlinedBranch(use)) {
      next = node.graph->owner->outputs[use.index];
      mayMeet = true;
    } else if (carriesPair(use) || passesUnchanged(use)) {
      isCarried |= carriesPair(use);
      mayMeet |= passesUnchanged(use) || mayCancel(node);
    } else {
      continue;
    }
    for (const Use& further : next->uses()) pending.push_back({further, isCarried, mayMeet, isHidden});
  }
  return false;
}

}  // namespace onnxslim
