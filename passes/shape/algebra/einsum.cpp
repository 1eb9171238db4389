#include "infer/einsum.hpp"

#include <algorithm>

#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// A tensor, and a label for each of its axes.
struct Labeled {
  Value* value;
  std::string labels;

  Shape sizesOf(std::string_view wanted) const {
    Shape sizes;
    for (const char label : wanted) sizes.push_back((*value->shape())[labels.find(label)]);
    return sizes;
  }
};

/// The labels of `source` that are, or are not, in each of two other terms.
std::string labelsOf(std::string source, std::string_view second, bool inSecond, std::string_view third, bool inThird) {
  std::erase_if(source, [&](char label) {
    return (second.find(label) != std::string::npos) != inSecond || (third.find(label) != std::string::npos) != inThird;
  });
  return source;
}

/// Merges with a Transpose that comes before.
Value* inOrder(const Labeled& x, std::string_view wanted, Patch& patch) {
  Ints order;
  for (const char label : wanted) order.push_back(static_cast<int64_t>(x.labels.find(label)));
  const Node* inner = x.value->producedBy(Op::Transpose);
  const auto first = inner != nullptr && !std::ranges::is_sorted(order) ? permutationOf(*inner) : std::nullopt;
  if (!first) return build::transpose(patch, x.value, order);
  for (int64_t& axis : order) axis = (*first)[static_cast<size_t>(axis)];
  return build::transpose(patch, inner->input(0), order);
}

Shape followedBy(Shape dims, const Shape& more) {
  dims.insert(dims.end(), more.begin(), more.end());
  return dims;
}

/// Broadcasts `x` against sizes that `source` has. Null if they cannot be computed.
Value* expanded(Value* x, const Shape& sizes, Value& source, Patch& patch) {
  if (patch.prover().broadcastsInto(sizes, *x->shape())) return x;
  ShapeBuilder builder(patch, patch.prover());
  builder.offer(&source);
  Value* target = builder.list(sizes);
  return target != nullptr ? patch.add(Op::Expand, {x, target}) : nullptr;
}

/// `a` times `b` as a MatMul between layout nodes. Null if the equation is no product, or a Reshape cannot be made.
Value* productOfTerms(const Labeled& a, const Labeled& b, const std::string& result, Patch& patch) {
  const Prover& prover = patch.prover();
  const std::string batch = labelsOf(result, a.labels, true, b.labels, true);
  const std::string rows = labelsOf(result, a.labels, true, b.labels, false);
  const std::string columns = labelsOf(result, a.labels, false, b.labels, true);
  const std::string inner = labelsOf(a.labels, b.labels, true, result, false);
  const size_t both = batch.size() + inner.size();
  if (inner.empty() || both + rows.size() != a.labels.size() || both + columns.size() != b.labels.size())
    return nullptr;
  Value* left = inOrder(a, batch + rows + inner, patch);
  Value* right = inOrder(b, batch + inner + columns, patch);
  // An Einsum also broadcasts the axes that it sums over.
  if (!prover.equal(a.sizesOf(inner), b.sizesOf(inner))) {
    left = expanded(left, b.sizesOf(inner), *b.value, patch);
    right = expanded(right, followedBy(a.sizesOf(inner), Shape(columns.size(), 1)), *a.value, patch);
    if (left == nullptr || right == nullptr) return nullptr;
  }
  const Relayout relayout(patch, prover);
  const Dim depth = product(std::span(*left->shape()).last(inner.size()));
  left = relayout.reshape(
      left,
      followedBy(batch.empty() ? a.sizesOf(rows) : followedBy(a.sizesOf(batch), {product(a.sizesOf(rows))}), {depth}));
  const bool isVector = batch.empty() && columns.empty();
  right = relayout.reshape(
      right, isVector ? Shape{depth} : followedBy(b.sizesOf(batch), {depth, product(b.sizesOf(columns))}));
  if (left == nullptr || right == nullptr) return nullptr;
  Value* multiplied = patch.add(Op::MatMul, {left, right});
  if (multiplied->shape() == nullptr) return nullptr;
  Shape shape(multiplied->shape()->begin(), multiplied->shape()->begin() + std::ssize(batch));
  shape = followedBy(followedBy(std::move(shape), a.sizesOf(rows)), b.sizesOf(columns));
  Value* whole = relayout.reshape(multiplied, shape);
  return whole != nullptr ? inOrder({whole, batch + rows + columns}, result, patch) : nullptr;
}

/// The gain of the patch, once the layout nodes that it puts on weights are folded.
int64_t gainAfterFolding(const Node& einsum, const Patch& patch) {
  return patch.gain() + std::ranges::count_if(patch.nodes(), [&](const Node* node) {
           const Value* source = node->input(0);
           if (source->producer != nullptr && onlyLaysOut(source->producer->op)) source = source->producer->input(0);
           return onlyLaysOut(node->op) && source->constant && mayCopyWeight(*source, einsum);
         });
}

Verdict einsumToMatMul(Node& einsum, Patch& patch) {
  const auto equation = einsum.inputs().size() == 2 ? equationOf(einsum) : std::nullopt;
  if (!equation || equation->repeatsLabel()) return Verdict::noMatch();
  const auto attempt = [&](size_t first) -> std::optional<int64_t> {
    patch.clear();
    Value* result = productOfTerms({einsum.input(first), equation->operands[first]},
                                   {einsum.input(1 - first), equation->operands[1 - first]}, equation->result, patch);
    if (result == nullptr) return std::nullopt;
    patch.replace(einsum.output(), result);
    return gainAfterFolding(einsum, patch);
  };
  const auto swapped = attempt(1);
  auto gain = attempt(0);
  if (swapped > gain) gain = attempt(1);
  if (!gain) return Verdict::noMatch();
  if (*gain < 0 && patch.target().takes(Op::Einsum)) return Verdict::decline("a MatMul would need more layout nodes");
  return Verdict::rewrite();
}

}  // namespace

Rule replaceEinsums() { return inexact(shapeBased({"einsum-to-matmul", {Op::Einsum}, einsumToMatMul})); }

}  // namespace onnxslim
