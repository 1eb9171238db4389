// What ONNX Runtime's optimizer does around a DequantizeLinear. It adds a Quantize/Dequantize pair after each node that
// only carries the numbers on. It removes no-ops, and cancels Transpose nodes across pairs. Then it merges two pairs in
// a row into one, with a scale of its own choice if theirs differ. Which of these steps it takes depends on the opset,
// on the shapes that it knows and on nodes far away, so the tests here ask what it may do.
#include <algorithm>
#include <array>

#include "infer/foldable.hpp"
#include "infer/operands.hpp"
#include "infer/quantized.hpp"
#include "target/detectors.hpp"

namespace onnxslim {
namespace {

bool endsPair(const Value& value) {
  const auto dequantized = Dequantized::of(&value);
  return dequantized && dequantized->quantize != nullptr;
}

bool hasOneScale(const Node& node) { return scalarOf(node.input(1)).has_value(); }

bool quantizes(const Use& use) { return isQuantize(use.node->op) && use.index == 0; }

/// The optimizer replaces an If whose condition it can fold with the branch.
bool leavesInlinedBranch(const Node& node, size_t index) {
  const Node* owner = node.op == Op::Return ? node.graph->owner : nullptr;
  return owner != nullptr && owner->op == Op::If && isFoldable(*owner->input(0)) && owner->output(index) != nullptr;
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

/// Whether the reader only moves this operand, so that the optimizer would repeat the operand's pair after it.
bool carriesPair(const Node& node, size_t index) {
  constexpr std::array kCarriers{Op::MaxPool, Op::Reshape, Op::Slice, Op::Squeeze, Op::Transpose, Op::Unsqueeze};
  return index == 0 && node.output() != nullptr && std::ranges::count(kCarriers, node.op) > 0;
}

/// Whether a product of floats reads a weight that is stored as integers.
bool readsStoredIntegers(const Reading& read) {
  const bool isWeight = (read.node.op == Op::MatMul || read.node.op == Op::Gemm) && read.index == 1;
  const Node* dequantize = isWeight ? read.operand.producedBy(Op::DequantizeLinear) : nullptr;
  return dequantize != nullptr && dequantize->input(0)->constant && !Dequantized::of(read.node.input(0));
}

bool clips(const Node* node) { return node != nullptr && (node->op == Op::Relu || node->op == Op::Clip); }

}  // namespace

/// From opset 21 it gives its new QuantizeLinear an `output_dtype`, and forgets that as it turns int8 into uint8.
bool failsIfCarried(const Value& value) {
  const Node* dequantize = value.producedBy(Op::DequantizeLinear);
  return dequantize != nullptr && dequantize->version >= 21 && hasOneScale(*dequantize) &&
         dequantize->input(2) != nullptr && dequantize->input(2)->type() == DataType::Int8 &&
         !dequantize->input(0)->constant;
}

/// It makes a MatMulNBits of a product with stored integers, unless a Relu or a Clip with just one reader follows.
bool roundsActivations(const Reading& read) {
  if (!readsStoredIntegers(read)) return false;
  const Node* clip = read.node.output()->onlyUser();
  if (!clips(clip) || clip->output()->uses().size() != 1) return true;
  const Use& next = clip->output()->uses().front();
  return next.node->op == Op::Return || passesUnchanged(*next.node, next.index);
}

/// The optimizer may first move Transpose nodes behind the Relu.
bool mayBeSpared(const Node& product) {
  if (product.input(1) == nullptr || !readsStoredIntegers({product, 1, *product.input(1)})) return false;
  const Node* next = product.output()->onlyUser();
  if (clips(next)) return !roundsActivations({product, 1, *product.input(1)});
  while (next != nullptr && next->op == Op::Transpose) next = next->output()->onlyUser();
  return clips(next);
}

/// It adds no pair where the model already has one.
bool carriesInt8Pair(const Reading& read) {
  return carriesPair(read.node, read.index) && failsIfCarried(read.operand) && read.operand.graph == read.node.graph &&
         std::ranges::none_of(read.node.output()->uses(), quantizes);
}

/// Whether the read leads, through nodes that only move it, to a subgraph, a pair with another scale or a misnamed
/// axis. The optimizer damages its own memory on the first. Also whether it leads to a carrier of an int8 pair that
/// `carriesInt8Pair` cannot see, since it lies behind a call, a branch or a no-op.
bool misreadsDequantized(const Reading& read) {
  const Node* dequantize = read.operand.producer;
  if (dequantize == nullptr || !isDequantize(dequantize->op) || !hasOneScale(*dequantize)) return false;
  if (isQuantize(read.node.op) && read.index == 0) return mayMergeAtOnce(*dequantize, read.node);
  struct Step {
    const Node* node;
    size_t index;
    bool isCarried = false;
    bool mayMeet = false;
    bool isHidden = false;
  };
  for (std::vector<Step> pending{{&read.node, read.index}}; !pending.empty();) {
    auto [reader, index, isCarried, mayMeet, isHidden] = pending.back();
    pending.pop_back();
    const Node& node = *reader;
    const bool carries = carriesPair(node, index);
    if (isCarried && node.graph != node.input(index)->graph) return true;
    if (mayMeet && isQuantize(node.op) && index == 0 && mayMergeInexactly(*dequantize, node)) return true;
    if (carries && (misnamesAxis(node) || (isHidden && failsIfCarried(read.operand)))) return true;
    const Value* next = node.output();
    if (node.expansion != nullptr && index < node.expansion->inputs.size()) {
      next = node.expansion->inputs[index];
    } else if (leavesInlinedBranch(node, index)) {
      next = node.graph->owner->outputs[index];
      mayMeet = true;
    } else if (carries || passesUnchanged(node, index)) {
      mayMeet |= passesUnchanged(node, index) || mayCancel(node);
    } else {
      continue;
    }
    for (const Use& use : next->uses())
      pending.push_back({use.node, use.index, isCarried || carries, mayMeet, isHidden || !carries});
  }
  return false;
}

}  // namespace onnxslim
