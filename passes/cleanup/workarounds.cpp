#include "cleanup/workarounds.hpp"

#include <algorithm>

#include "infer/operands.hpp"

namespace onnxslim {
namespace {

/// The runtime's optimizer drops arithmetic on an empty constant, and with it an output or a broadcast. The result is
/// empty whatever the operator, so one that the optimizer leaves alone can stand in.
Verdict respellEmptyArithmetic(Node& node, Patch& patch) {
  const auto isEmpty = [](const Value* operand) {
    const auto dims = operand->fact.staticDims();
    return dims && std::ranges::count(*dims, 0) > 0;
  };
  const DataType type = node.output()->type();
  const bool hasMax = patch.opset() >= 12 && (type == DataType::Int64 || type == DataType::Int32);
  if (std::ranges::none_of(node.inputs(), isEmpty) || !(hasMax || (isFloat(type) && patch.opset() >= 8)))
    return Verdict::noMatch();
  return replaceWith(node, patch.add(hasMax ? Op::Max : Op::Sum, node.inputs()), patch);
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

/// The runtime's optimizer looks only at a target that comes straight from a Concat, and Abs changes no size.
Verdict hideMisreadTarget(Node& node, Patch& patch) {
  const auto misreads = patch.target().misreadsReshapeTarget;
  if (misreads == nullptr || !misreads(node, *node.input(1))) return Verdict::noMatch();
  const auto areAllAtLeast = [&](const Shape& sizes, int64_t least) {
    return std::ranges::all_of(sizes, [&](const Dim& size) { return patch.prover().atLeast(size, least); });
  };
  const Shape* shape = node.input(0)->shape();
  const auto target = elementsOf(node.input(1));
  if ((shape != nullptr && areAllAtLeast(*shape, 1)) || !target || !areAllAtLeast(*target, 0))
    return Verdict::noMatch();
  patch.rewire(node, 1, patch.add(Op::Abs, {node.input(1)}));
  return Verdict::rewrite();
}

Verdict avoidRuntimeFault(Node& node, Patch& patch) {
  if (node.op == Op::Reshape) return hideMisreadTarget(node, patch);
  if (node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul || node.op == Op::Div)
    return respellEmptyArithmetic(node, patch);
  return isReduction(node.op) ? countAxesFromFront(node, patch) : Verdict::noMatch();
}

}  // namespace

Rule avoidRuntimeFaults() { return required({"avoid-runtime-fault", {}, avoidRuntimeFault}); }

}  // namespace onnxslim
