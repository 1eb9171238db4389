#include "fusion/fusion.hpp"
#include "infer/operands.hpp"
#include "infer/parts.hpp"
#include "rewrite/pattern.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {

Rule fuseLogSoftmax() {
  const Capture x, shares;
  return inexact(rule("fuse-log-softmax", Log(Softmax(x).as(shares)), [=](const Match& match, Patch& patch) {
    return replaceWith(match, patch.add(Op::LogSoftmax, {match[x]}, match.node(shares).attributes), patch);
  }));
}

Rule fuseLpNormalization() {
  const Capture x, norm;
  const Pattern formula = Div(x, (ReduceL1 | ReduceL2)(x, anyOthers()).withDefault("keepdims", 1).as(norm));
  return inexact(rule("fuse-lp-normalization", formula, [=](const Match& match, Patch& patch) {
    const auto axes = reducedAxes(match.node(norm));
    if (!axes || axes->size() != 1 || !patch.target().fuses(match[x]->type())) return Verdict::noMatch();
    // ONNX Runtime's kernel divides by the axis's size.
    if (!patch.prover().atLeast((*match[x]->shape())[axes->front()], 1))
      return Verdict::decline("the axis may be empty");
    const Attributes attributes{{"axis", static_cast<int64_t>(axes->front())},
                                {"p", int64_t{match.node(norm).op == Op::ReduceL1 ? 1 : 2}}};
    return replaceWith(match, patch.add(Op::LpNormalization, {match[x]}, attributes), patch);
  }));
}

/// `relu(x) + slope * min(x, 0)`. Keras writes the second part as `-slope * relu(-x)`.
Rule fusePRelu() {
  const Capture x, slope, negated;
  const Pattern negativePart = Mul(anyOf({Relu(Neg(x).as(negated)), Min(x, 0), Min(0, x)}), constant(slope));
  const Pattern formula = (Add | Sub)(anyOf({Relu(x), Max(x, 0), Max(0, x)}), negativePart);
  return rule("fuse-prelu", formula, [=](const Match& match, Patch& patch) {
    const Shape* shape = match[x]->shape();
    if (!patch.target().fuses(match[x]->type())) return Verdict::noMatch();
    if (shape == nullptr || !patch.prover().broadcastsInto(*match[slope]->shape(), *shape))
      return Verdict::decline("the slope may be larger than the input");
    const double sign = (match[negated] != nullptr) == (match.root().op == Op::Add) ? -1 : 1;
    const bool mayCopy = mayCopyWeight(*match[slope], *match[slope]->uses().front().node);
    const auto slopes =
        mayCopy && match[slope]->constant->count() > 0 ? scaled(*match[slope]->constant, {{sign}}) : std::nullopt;
    if (!slopes) return Verdict::noMatch();
    return replaceWith(match, patch.add(Op::PRelu, {match[x], patch.constant(*slopes, match[slope]->name)}), patch);
  });
}

/// A RotaryEmbedding of the first part of each head, joined with the rest.
Rule fusePartialRotary() {
  const Capture front, rotated, rest;
  const Pattern rotary =
      Operator{Op::RotaryEmbedding}(front.ofRank(4), anyOthers()).withDefault("rotary_embedding_dim", 0);
  return rule("fuse-partial-rotary", Concat(rotary.as(rotated), rest), [=](const Match& match, Patch& patch) {
    constexpr size_t kLastAxis = 3;
    const auto first = partOf(*match[front], patch.prover());
    const auto second = partOf(*match[rest], patch.prover());
    if (!first || !second || !first->isRun() || !second->isRun() || first->whole != second->whole ||
        first->axis != kLastAxis || second->axis != kLastAxis || axisOf(match.root(), 0) != kLastAxis) {
      return Verdict::noMatch();
    }
    const int64_t headSize = first->length + second->length;
    if (first->start != 0 || first->length == 0 || second->start != first->length ||
        first->whole->shape()->back() != headSize || headSize % 2 != 0) {
      return Verdict::noMatch();
    }
    Values inputs = match.node(rotated).inputs();
    inputs[0] = first->whole;
    const Node& whole = patch.addLike(match.node(rotated), inputs, {{"rotary_embedding_dim", first->length}});
    return replaceWith(match, whole.output(), patch);
  });
}

}  // namespace onnxslim
