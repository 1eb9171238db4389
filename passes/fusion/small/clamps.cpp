#include <algorithm>
#include <cmath>
#include <limits>

#include "fusion/cubic.hpp"
#include "fusion/fusion.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

/// A Relu, a Clip, or a Min or Max with a scalar.
struct Clamp {
  Value* x;
  double low = -kUnbounded;
  double high = kUnbounded;
};

/// A Clip without a bound still makes an infinity finite.
double widestBound(DataType type) { return isFloat(type) ? largestFinite(type) : kUnbounded; }

std::optional<Clamp> clipOf(const Node& clip) {
  const auto boundOf = [&](const char* attribute, size_t input, double sign) -> std::optional<double> {
    if (const auto* bound = clip.attribute<float>(attribute)) return *bound;
    return clip.input(input) != nullptr ? scalarOf(clip.input(input)) : sign * widestBound(clip.output()->type());
  };
  const auto low = boundOf("min", 1, -1);
  const auto high = boundOf("max", 2, 1);
  return low && high ? std::optional(Clamp{clip.input(0), *low, *high}) : std::nullopt;
}

std::optional<Clamp> clampOf(const Node& node) {
  constexpr double kLargestExact = 9e15;  // beyond it, a double may have rounded an integer
  std::optional<Clamp> clamp;
  if (node.op == Op::Relu) clamp = {node.input(0), 0};
  if (node.op == Op::Clip) clamp = clipOf(node);
  const bool isPair = (node.op == Op::Min || node.op == Op::Max) && node.inputs().size() == 2;
  for (size_t side = 0; isPair && side < 2; ++side) {
    const auto bound = actsAsScalar(*node.input(side), node) ? scalarOf(node.input(side)) : std::nullopt;
    if (!bound) continue;
    clamp = {node.input(1 - side)};
    (node.op == Op::Max ? clamp->low : clamp->high) = *bound;
  }
  const auto isExact = [&](double bound) {
    return !std::isnan(bound) &&
           (isFloat(node.output()->type()) || std::isinf(bound) || std::abs(bound) < kLargestExact);
  };
  if (!clamp || !isExact(clamp->low) || !isExact(clamp->high)) return std::nullopt;
  clamp->low = std::min(clamp->low, clamp->high);
  return clamp;
}

bool hasClipKernel(DataType type, int opset) {
  return type == DataType::Float || type == DataType::Float16 ||
         (opset >= 12 && (type == DataType::Double || type == DataType::Int32 || type == DataType::Int64));
}

/// Null if runtimes may lack a kernel for it. `ops` are the operators that it stands for, which must have one.
Value* addClamp(const Clamp& clamp, std::array<Op, 2> ops, Patch& patch) {
  const DataType type = clamp.x->type();
  const auto has = [&](Op op) { return std::ranges::count(ops, op) > 0; };
  if (clamp.high == kUnbounded && clamp.low == 0 && has(Op::Relu)) return patch.add(Op::Relu, {clamp.x});
  if (clamp.high == kUnbounded && std::isfinite(clamp.low) && has(Op::Max))
    return patch.add(Op::Max, {clamp.x, patch.scalar(type, clamp.low)});
  if (clamp.low == -kUnbounded && std::isfinite(clamp.high) && has(Op::Min))
    return patch.add(Op::Min, {clamp.x, patch.scalar(type, clamp.high)});
  // Before opset 11, the bounds are single-precision attributes.
  const bool hasClip = hasClipKernel(type, patch.opset()) || (has(Op::Clip) && patch.opset() >= 11);
  return hasClip ? build::clip(patch, clamp.x, clamp.low, clamp.high) : nullptr;
}

/// `Min(Min(x, a), b)` is `Min(x, Min(a, b))`, whose second operand folds.
Verdict gatherBounds(Node& node, Patch& patch) {
  Values operands;
  Values bounds;
  const auto sort = [&](const Node& from) {
    for (Value* input : from.inputs()) (input->constant ? bounds : operands).push_back(input);
  };
  sort(node);
  const Node* inner = operands.size() == 1 && !bounds.empty() ? operands[0]->producedBy(node.op) : nullptr;
  if (inner == nullptr) return Verdict::noMatch();
  operands.clear();
  sort(*inner);
  if (operands.size() != 1 || bounds.size() < 2) return Verdict::noMatch();
  return replaceIfGains(node, patch.add(node.op, {operands[0], patch.add(node.op, bounds)}), patch, 0);
}

Verdict mergeClamp(Node& node, Patch& patch) {
  const DataType type = node.output()->type();
  // Inference follows sizes through Min and Max, but not through a Clip.
  if (!(isFloat(type) || isInteger(type)) || node.output()->fact.elements) return Verdict::noMatch();
  const auto outer = clampOf(node);
  const Node* before = outer ? outer->x->producer : nullptr;
  const auto inner = before != nullptr ? clampOf(*before) : std::nullopt;
  if (!inner) return node.op == Op::Min || node.op == Op::Max ? gatherBounds(node, patch) : Verdict::noMatch();
  const Clamp both{inner->x, std::clamp(inner->low, outer->low, outer->high),
                   std::clamp(inner->high, outer->low, outer->high)};
  return replaceIfGains(node, addClamp(both, {node.op, before->op}, patch), patch);
}

}  // namespace

Rule mergeClamps() { return {"merge-clamps", {Op::Relu, Op::Clip, Op::Min, Op::Max}, mergeClamp}; }

/// `clip(a * x + b, 0, top) / top`.
Rule fuseHardSigmoid() {
  const Capture x, clipped;
  const auto step = [](const Pattern& value) {
    return anyOf({(Add | Sub | Mul | Div)(value, scalar()), Sub(scalar(), value)});
  };
  const Pattern clip = Clip(anyOf({step(step(x)), step(x)}), anyOthers()).as(clipped);
  return inexact(rule("fuse-hard-sigmoid", maybe((Mul | Div)(clip, scalar())), [=](const Match& match, Patch& patch) {
    constexpr double kLargestOffset = 8;  // a larger one would cancel less exactly than in the original
    const DataType type = match[x]->type();
    std::vector<Node*> nodes;
    const auto clamp = clampOf(match.node(clipped));
    const auto inner = cubicIn(match.node(clipped).input(0), match[x], nodes);
    const auto outer = cubicIn(match.root().output(), match[clipped], nodes);
    if (!clamp || !inner || !outer || !patch.target().fuses(type) || clamp->low != 0 || !(clamp->high > 0) ||
        !isAbout(*outer, {0, 1 / clamp->high}, type)) {
      return Verdict::noMatch();
    }
    const auto alpha = static_cast<float>((*inner)[1] / clamp->high);
    const auto beta = static_cast<float>((*inner)[0] / clamp->high);
    if (!std::isnormal(alpha) || std::abs(alpha) > largestFinite(type) || !(std::abs(beta) <= kLargestOffset))
      return Verdict::decline("its slope or its offset is extreme");
    return replaceWith(match, patch.add(Op::HardSigmoid, {match[x]}, {{"alpha", alpha}, {"beta", beta}}), patch);
  }));
}

}  // namespace onnxslim
