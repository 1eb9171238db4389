#include <algorithm>

#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/relayout.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// These give a single number unchanged, and may be taken along one axis after another.
constexpr std::array kPlainReductions{Op::ReduceSum, Op::ReduceMean, Op::ReduceMax, Op::ReduceMin, Op::ReduceProd};

bool keepsAxes(const Node& reduction) { return reduction.intAttribute("keepdims", 1) != 0; }

Verdict dropReductionOfOne(Node& node, const std::vector<size_t>& axes, Patch& patch) {
  const Shape& shape = *node.input(0)->shape();
  if (node.output()->shape() == nullptr || !std::ranges::all_of(axes, [&](size_t axis) { return shape[axis] == 1; }))
    return Verdict::noMatch();
  return replaceIfGains(node, Relayout(patch, patch.prover()).reshape(node.input(0), *node.output()->shape()), patch,
                        0);
}

Verdict mergeWithInner(Node& node, const std::vector<size_t>& axes, Patch& patch) {
  const Node* inner = node.input(0)->producedBy(node.op);
  const auto first = inner != nullptr ? reducedAxes(*inner) : std::nullopt;
  // A mean of integers is rounded at each step.
  if (!first || first->empty() || (node.op == Op::ReduceMean && !isFloat(node.output()->type())) ||
      node.output()->shape() == nullptr) {
    return Verdict::noMatch();
  }
  Ints all;
  size_t place = 0;  // of the axis in the inner result
  for (size_t axis = 0; axis < inner->input(0)->shape()->size(); ++axis) {
    const bool isFirst = std::ranges::count(*first, axis) > 0;
    if (isFirst || std::ranges::count(axes, place) > 0) all.push_back(static_cast<int64_t>(axis));
    if (!isFirst || keepsAxes(*inner)) ++place;
  }
  const bool keeps = keepsAxes(node) && keepsAxes(*inner);
  Value* both = build::likeReduction(patch, node, inner->input(0), all, keeps).output();
  return replaceIfGains(node, Relayout(patch, patch.prover()).reshape(both, *node.output()->shape()), patch);
}

Verdict mergeReduction(Node& node, Patch& patch) {
  const auto axes = reducedAxes(node);
  if (!axes) return Verdict::noMatch();
  const Verdict dropped = dropReductionOfOne(node, *axes, patch);
  return dropped.rewrites ? dropped : mergeWithInner(node, *axes, patch);
}

Verdict restoreByKeepDims(Node& reshape, Patch& patch) {
  const Node* reduction = reshape.input(0)->producer;
  if (reduction == nullptr || reshape.input(0)->uses().size() != 1 ||
      !(isReduction(reduction->op) || reduction->op == Op::ArgMax || reduction->op == Op::ArgMin)) {
    return Verdict::noMatch();
  }
  const Attributes flipped{{"keepdims", int64_t{keepsAxes(*reduction) ? 0 : 1}}};
  Value* result = patch.addLike(*reduction, reduction->inputs(), flipped).output();
  return patch.prover().sameShape(*result, *reshape.output()) ? replaceIfGains(reshape, result, patch)
                                                              : Verdict::noMatch();
}

}  // namespace

Rule mergeReductions() {
  return inexact(shapeBased({"merge-reductions", {kPlainReductions.begin(), kPlainReductions.end()}, mergeReduction}));
}

Rule keepReducedAxes() {
  return shapeBased({"keep-reduced-axes", {Op::Unsqueeze, Op::Squeeze, Op::Reshape, Op::Flatten}, restoreByKeepDims});
}

}  // namespace onnxslim
