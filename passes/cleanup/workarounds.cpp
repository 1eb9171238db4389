#include "cleanup/workarounds.hpp"

#include <algorithm>

#include "infer/foldable.hpp"
#include "infer/operands.hpp"
#include "ir/walks.hpp"
#include "rewrite/builders.hpp"

namespace onnxslim {
namespace {

bool isArithmetic(Op op) { return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div; }

bool isEmpty(const Value* operand) {
  const auto dims = operand->fact.staticDims();
  return dims && std::ranges::count(*dims, 0) > 0;
}

bool holdsEmptyArithmetic(Graph& graph, bool isInFunction) {
  return std::ranges::any_of(nodesBelow(graph), [&](const Node* node) {
    if (node->expansion != nullptr) return holdsEmptyArithmetic(*node->expansion, true);
    const auto isEmptyConstant = [](const Value* operand) { return isEmpty(operand) && isFoldable(*operand); };
    return isInFunction && isArithmetic(node->op) && std::ranges::any_of(node->inputs(), isEmptyConstant);
  });
}

/// The runtime's optimizer drops arithmetic on an empty constant, and with it an output or a broadcast. The result is
/// empty whatever the operator, so one that the optimizer leaves alone can stand in.
Verdict respellEmptyArithmetic(Node& node, Patch& patch) {
  const DataType type = node.output()->type();
  const bool hasMax = hasIntegerMax(type, patch);
  if (!hasMax && !(isFloat(type) && patch.opset() >= 8)) return Verdict::noMatch();
  return replaceWith(node, patch.add(hasMax ? Op::Max : Op::Sum, node.inputs()), patch);
}

/// Whether a Gelu, or the curve of a spelled-out one, follows within a few elementwise nodes.
bool leadsToGelu(const Value& value, int& fuel) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const Op op = use.node->op;
    if (op == Op::Gelu || op == Op::MsGelu || op == Op::MsFastGelu || op == Op::Erf || op == Op::Tanh) return true;
    const bool isPartOfOne = isArithmetic(op) || op == Op::Pow || op == Op::Cast || op == Op::Identity;
    if (!isPartOfOne || fuel == 0) return false;
    --fuel;
    return leadsToGelu(*use.node->output(), fuel);
  });
}

/// The optimizer makes a vector that is added before a Gelu its bias, and that kernel divides by the bias's length.
Verdict respellBiasThatMayBeEmpty(Node& add, Patch& patch) {
  const auto mayBeEmptyVector = [&](const Value* operand) {
    return operand->fact.hasRank(1) && !patch.prover().atLeast(operand->shape()->front(), 1);
  };
  int fuel = 32;
  if (!isFloat(add.output()->type()) || !patch.allows(Op::Sum) ||
      std::ranges::none_of(add.inputs(), mayBeEmptyVector) || !leadsToGelu(*add.output(), fuel)) {
    return Verdict::noMatch();
  }
  return replaceWith(add, patch.add(Op::Sum, add.inputs()), patch);
}

/// Whether all that reads a value broadcasts its axis of size 1 again. `back` is 1 for the last axis.
bool isBroadcastAgain(const Value& value, size_t back, int& fuel) {
  const Shape* shape = value.shape();
  if (shape == nullptr || shape->size() < back || --fuel < 0) return false;
  if ((*shape)[shape->size() - back] != 1) return true;
  return std::ranges::all_of(value.uses(), [&](const Use& use) {
    return isElementwise(use.node->op) && isBroadcastAgain(*use.node->output(), back, fuel);
  });
}

/// Version 1.24 leaves an empty axis unreduced if it counts from the end. The broadcast in a norm hides that, until the
/// runtime knows the result's shape and hands its buffer to another tensor.
Verdict countAxesFromFront(Node& node, Patch& patch) {
  auto axes = constantListOperand(node, "axes", 1);
  const Shape* shape = node.input(0)->shape();
  if (!axes || shape == nullptr || node.intAttribute("keepdims", 1) == 0) return Verdict::noMatch();
  bool changes = false;
  for (int64_t& axis : *axes) {
    if (axis >= 0 || axis < -std::ssize(*shape)) continue;
    const int64_t fromFront = axis + std::ssize(*shape);
    int fuel = 32;
    if (patch.prover().atLeast((*shape)[static_cast<size_t>(fromFront)], 1) ||
        !isBroadcastAgain(*node.output(), static_cast<size_t>(-axis), fuel)) {
      continue;
    }
    axis = fromFront;
    changes = true;
  }
  if (!changes) return Verdict::noMatch();
  const Node& respelled = node.input(1) != nullptr ? patch.addLike(node, {node.input(0), patch.list(*axes)})
                                                   : patch.addLike(node, {node.input(0)}, {{"axes", *axes}});
  return replaceWith(node, respelled.output(), patch);
}

/// The runtime's optimizer takes a target apart only if its Concat lists the computed sizes one by one.
Verdict hideMisreadTarget(Node& node, Patch& patch) {
  const auto misreads = patch.target().misreadsReshapeTarget;
  if (misreads == nullptr || !misreads(node, *node.input(1))) return Verdict::noMatch();
  const auto isPositive = [&](const Dim& size) { return patch.prover().atLeast(size, 1); };
  const Shape* shape = node.input(0)->shape();
  if (shape != nullptr && std::ranges::all_of(*shape, isPositive)) return Verdict::noMatch();
  patch.rewire(node, 1, patch.add(Op::Concat, {node.input(1)}, {{"axis", int64_t{0}}}));
  return Verdict::rewrite();
}

/// The optimizer drops an Expand that makes no axis longer, even if it takes one from 1 to 0. So a Slice does that.
Verdict emptyAxesBeforeExpand(Node& expand, Patch& patch) {
  const Shape* shape = expand.input(0)->shape();
  const auto target = elementsOf(expand.input(1));
  if (shape == nullptr || !target || target->size() > shape->size()) return Verdict::noMatch();
  Ints axes;
  for (size_t i = 0; i < target->size(); ++i) {
    const size_t axis = shape->size() - target->size() + i;
    if ((*target)[i] == 0 && (*shape)[axis] != 0) axes.push_back(static_cast<int64_t>(axis));
  }
  if (axes.empty()) return Verdict::noMatch();
  const Ints zeros(axes.size(), 0);
  patch.rewire(expand, 0, build::slice(patch, expand.input(0), zeros, zeros, axes));
  return Verdict::rewrite();
}

/// A Pad of zeros before the pool counts just as the pool's own padding should.
Verdict padBeforePool(Node& pool, Patch& patch) {
  const NodeTest miscounts = patch.target().miscountsPadding;
  if (miscounts == nullptr || !miscounts(pool)) return Verdict::noMatch();
  Ints pads = pool.intsAttribute("pads", {});
  pads.insert(pads.begin() + std::ssize(pads) / 2, 2, 0);
  pads.insert(pads.begin(), 2, 0);
  Value* padded = patch.add(Op::Pad, {pool.input(0), patch.list(pads)});
  return replaceWith(pool, patch.addLike(pool, {padded}, {{"pads"}}).output(), patch);
}

/// The runtime runs a backward Slice that ends at the largest integer to the start of the axis. But once it sees the
/// bounds, it infers the standard's empty result. Both agree on the smallest integer.
Verdict endBackwardSliceAtStart(Node& slice, Patch& patch) {
  const bool followsRuntime = patch.target().consumer.empty();
  auto ends = slice.input(4) != nullptr && followsRuntime ? constantListOperand(slice, "ends", 2) : std::nullopt;
  const auto steps = constantListOperand(slice, "steps", 4);
  if (!ends || !steps || ends->size() != steps->size()) return Verdict::noMatch();
  const Ints given = *ends;
  for (size_t i = 0; i < given.size(); ++i) {
    if ((*steps)[i] < 0 && (given[i] == INT64_MAX || given[i] == INT32_MAX)) (*ends)[i] = -given[i] - 1;
  }
  if (*ends == given) return Verdict::noMatch();
  patch.rewire(slice, 2, patch.constant(Tensor::ofIntegers(slice.input(2)->type(), {std::ssize(given)}, *ends)));
  return Verdict::rewrite();
}

Verdict avoidRuntimeFault(Node& node, Patch& patch) {
  if (node.op == Op::Reshape) return hideMisreadTarget(node, patch);
  if (node.op == Op::Expand) return emptyAxesBeforeExpand(node, patch);
  if (isArithmetic(node.op) && std::ranges::any_of(node.inputs(), isEmpty)) return respellEmptyArithmetic(node, patch);
  if (node.op == Op::Add) return respellBiasThatMayBeEmpty(node, patch);
  return isReduction(node.op) ? countAxesFromFront(node, patch) : Verdict::noMatch();
}

}  // namespace

Rule avoidRuntimeFaults(const Model& original) {
  const auto apply = [hadOlderPools = original.opset() < 19](Node& node, Patch& patch) {
    return node.op == Op::AveragePool && hadOlderPools ? padBeforePool(node, patch) : avoidRuntimeFault(node, patch);
  };
  return required({"avoid-runtime-fault", {}, apply});
}

Rule endBackwardSlices() { return required({"end-backward-slice", {Op::Slice}, endBackwardSliceAtStart}); }

bool callsEmptyArithmetic(Model& model) {
  return !model.functions.empty() && holdsEmptyArithmetic(*model.graph, false);
}

}  // namespace onnxslim
