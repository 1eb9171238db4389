#include <algorithm>
#include <limits>

#include "fusion/fusion.hpp"
#include "fusion/window.hpp"
#include "infer/operands.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {
namespace {

/// The number that a node reads beyond the edge of its input, or that has the same effect.
std::optional<double> numberBeyondEdge(const Node& node) {
  if (node.op == Op::MaxPool) return -std::numeric_limits<double>::infinity();
  const bool hasZeroPoint = node.op == Op::ConvInteger || node.op == Op::QLinearConv;
  return hasZeroPoint && node.input(2) != nullptr ? scalarOf(node.input(2)) : 0;
}

std::optional<double> numberPadded(const Node& pad) {
  if (pad.stringAttribute("mode", "constant") != "constant") return std::nullopt;
  return pad.input(2) != nullptr ? scalarOf(pad.input(2)) : pad.floatAttribute("value", 0);
}

/// Why a pool cannot pad `x` to `after` itself, or null.
const char* obstacleInPool(const Node& pool, const Value& x, const SlidingWindow& before, const SlidingWindow& after,
                           const Prover& prover) {
  const size_t axes = after.kernel.size();
  if (!x.fact.hasRank(axes + 2)) return "a window might hold only padding";
  if (pool.usesExtraOutputs()) return "the indices would change";
  if (pool.intAttribute("ceil_mode", 0) != 0 || after.dilations != Ints(axes, 1))
    return "the pool rounds up, or skips elements";
  if (pool.op == Op::AveragePool && before.isPadded() && pool.intAttribute("count_include_pad", 0) == 0)
    return "the pool does not count its own padding";
  for (size_t i = 0; i < axes; ++i) {
    const bool fitsKernel = std::max(after.pads[i], after.pads[i + axes]) < after.kernel[i];
    if (!fitsKernel || !prover.atLeast((*x.shape())[i + 2], 1)) return "a window might hold only padding";
    // ONNX Runtime runs such a pool all the same, and then counts what sticks out in one form but not in the other.
    if (!prover.atLeast((*x.shape())[i + 2] + after.pads[i] + after.pads[i + axes], after.kernel[i]))
      return "a window might be larger than the padded input";
  }
  return nullptr;
}

/// The window with the Pad's amounts added. Nothing if it cannot hold them.
std::optional<SlidingWindow> widened(SlidingWindow window, const Ints& amounts) {
  auto next = window.pads.begin();
  for (size_t i = 0; i < amounts.size(); ++i) {
    const bool isSpatial = i % (amounts.size() / 2) >= 2;
    if (amounts[i] < 0 || amounts[i] > INT32_MAX || (!isSpatial && amounts[i] != 0)) return std::nullopt;
    if (isSpatial) *next++ += amounts[i];
  }
  return window;
}

Verdict absorbPad(Node& reader, const Node& pad, Patch& patch) {
  const auto amounts = constants(paddingOf(pad).value_or(Shape()));
  if (!amounts || amounts->size() < 6 || (reader.op == Op::AveragePool && reader.version < 7))
    return Verdict::noMatch();
  if (!numberPadded(pad) || numberPadded(pad) != numberBeyondEdge(reader)) {
    return Verdict::decline(std::string("the Pad does not fill with ") +
                            (reader.op == Op::MaxPool ? "minus infinity" : "zeros"));
  }
  const auto before = SlidingWindow::of(reader);
  if (!before) return Verdict::decline("the " + reader.type + " works out its own padding");
  if (before->pads.size() + 4 != amounts->size()) return Verdict::noMatch();
  const auto after = widened(*before, *amounts);
  if (!after) return Verdict::decline("the Pad crops, or pads batch or channels");
  if (hasAnyTrait(reader.op, kPools)) {
    if (const char* obstacle = obstacleInPool(reader, *pad.input(0), *before, *after, patch.prover()))
      return Verdict::decline(obstacle);
  }
  Attributes changes{{"pads", after->pads}, {"auto_pad"}};
  if (reader.op == Op::AveragePool) changes.push_back({"count_include_pad", int64_t{1}});
  Values inputs = reader.inputs();
  inputs[0] = pad.input(0);
  return replaceWith(reader, patch.addLike(reader, inputs, changes).output(), patch);
}

Rule fusePadInto(std::string_view name, const Operator& readers) {
  const Capture padded;
  const Pattern formula = readers(shared(Pad(anything(), anyOthers())).as(padded), anyOthers());
  return rule(name, formula,
              [=](const Match& match, Patch& patch) { return absorbPad(match.root(), match.node(padded), patch); });
}

}  // namespace

Rule fusePadConv() { return fusePadInto("fuse-pad-conv", Conv | ConvInteger | Operator{Op::QLinearConv}); }
Rule fusePadPool() { return fusePadInto("fuse-pad-pool", AveragePool | MaxPool); }

}  // namespace onnxslim
