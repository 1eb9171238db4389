#include "rewrite/layouts.hpp"

#include <algorithm>

#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/relayout.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// Whether the Reshape's own target gives the same shape when it is applied to `x`.
bool targetFits(const Node& reshape, const Value& x, const Prover& prover) {
  if (reshape.intAttribute("allowzero", 0) != 0) return true;
  const auto target = elementsOf(reshape.input(1));
  const Shape* before = reshape.input(0)->shape();
  for (size_t i = 0; target && i < target->size(); ++i) {
    if (prover.differs((*target)[i], 0)) continue;
    const bool bothHaveIt =
        before != nullptr && x.shape() != nullptr && i < std::min(before->size(), x.shape()->size());
    if (!bothHaveIt || !prover.equal((*before)[i], (*x.shape())[i])) return false;
  }
  return target.has_value();
}

/// Two neighbors that merge whatever is known of their shapes.
Value* mergePair(const Node& node, const Node& inner, Patch& patch) {
  Value* x = inner.input(0);
  if (node.op == Op::Transpose && inner.op == Op::Transpose) {
    const auto first = permutationOf(inner);
    auto both = permutationOf(node);
    if (!first || !both || first->size() != both->size()) return nullptr;
    for (int64_t& axis : *both) axis = (*first)[static_cast<size_t>(axis)];
    return build::transpose(patch, x, *both);
  }
  if (!onlyReshapes(node.op) || !onlyReshapes(inner.op)) return nullptr;
  const Shape* shape = node.output()->shape();
  if (Value* merged = shape != nullptr ? Relayout(patch, patch.prover()).reshape(x, *shape) : nullptr) return merged;
  const bool keepsTarget = node.op == Op::Reshape && targetFits(node, *x, patch.prover());
  return keepsTarget ? patch.addLike(node, {x, node.input(1)}).output() : nullptr;
}

/// Lends the computed target of a Reshape in the chain, if that is the very shape that is wanted.
Value* borrowTarget(const Node& last, size_t steps, const Shape& lean, const Prover& prover) {
  const Node* node = &last;
  for (size_t step = 0; step < steps; ++step, node = node->input(0)->producer) {
    const auto target = node->op == Op::Reshape ? elementsOf(node->input(1)) : std::nullopt;
    if (target && prover.equal(*target, lean)) return node->input(1);
  }
  return nullptr;
}

/// A lone pair that changes the rank and reorders elements, as where heads are split off, can be no single node.
bool isShortestPair(const Node& node, const Node& inner) {
  const Value& source = *inner.input(0);
  const Node& transpose = node.op == Op::Transpose ? node : inner;
  auto permutation = transpose.op == Op::Transpose ? permutationOf(transpose) : std::nullopt;
  const Shape* shape = transpose.input(0)->shape();
  if (!permutation || shape == nullptr || source.shape() == nullptr ||
      node.output()->fact.hasRank(source.shape()->size()) ||
      (source.producer != nullptr && onlyLaysOut(source.producer->op))) {
    return false;
  }
  std::erase_if(*permutation, [&](int64_t axis) { return (*shape)[static_cast<size_t>(axis)] == 1; });
  return !std::ranges::is_sorted(*permutation);
}

Verdict shorten(Node& node, Patch& patch) {
  const Prover& prover = patch.prover();
  const Node* inner = node.input(0)->producer;
  if (inner == nullptr || !onlyLaysOut(inner->op)) return Verdict::noMatch();
  // Even if the inner node stays for its other readers: it goes once they have all done the same.
  if (Value* merged = mergePair(node, *inner, patch)) return replaceWith(node, merged, patch);
  if (isShortestPair(node, *inner)) return Verdict::noMatch();
  const std::vector<Layout> layouts = layoutsOf(node.output(), prover);
  for (auto layout = layouts.rbegin(); layout != layouts.rend() && layout->steps > 1; ++layout) {
    const Relayout relayout(patch, prover,
                            [&](const Shape& lean) { return borrowTarget(node, layout->steps, lean, prover); });
    Value* arranged = relayout.arrange(layout->source, layout->map);
    const Verdict verdict = replaceIfGains(node, arranged, patch, patch.nodes().size() <= 1 ? 0 : 1);
    if (verdict.rewrites) return verdict;
  }
  return Verdict::noMatch();
}

}  // namespace

Rule shortenLayouts() {
  return shapeBased({"shorten-layout", {Op::Reshape, Op::Flatten, Op::Squeeze, Op::Unsqueeze, Op::Transpose}, shorten});
}

}  // namespace onnxslim
