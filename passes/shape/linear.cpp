#include "ir/build.hpp"
#include "rewrite/pattern.hpp"
#include "rewrite/relayout.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// The matrix as Gemm reads it, if that needs no node.
Value* plainWeight(const Node& product, Patch& patch) {
  Value* weight = product.input(1);
  if (product.intAttribute("transB", 0) == 0) return weight;
  if (!weight->constant || !mayCopyWeight(*weight, product)) return nullptr;
  return build::transpose(patch, weight, {1, 0});
}

bool isRowBias(const Value& bias) {
  return bias.fact.hasRank(0) || bias.fact.hasRank(1) || (bias.fact.hasRank(2) && (*bias.shape())[0] == 1);
}

/// The rows that `flatten` reads, with the leading axes that `restore` gives back to their product. Or null.
Value* unflattenedRows(const Node& flatten, const Node& restore, Patch& patch) {
  const Prover& prover = patch.prover();
  const Dim depth = flatten.output()->shape()->back();
  Value* rows = flatten.input(0);
  // Empty rows may have been reshaped to any number of them.
  if (rows->shape() != nullptr && !rows->shape()->empty() && prover.equal(rows->shape()->back(), depth) &&
      prover.atLeast(depth, 1))
    return rows;
  const Dim width = restore.input(0)->shape()->back();
  Shape shape = *restore.output()->shape();
  if (shape.empty() || !prover.equal(shape.back(), width) || !prover.atLeast(width, 1)) return nullptr;
  shape.back() = depth;
  return Relayout(patch, prover).reshape(rows, shape);
}

}  // namespace

Rule unflattenLinear() {
  const Capture flat, weight, bias, product;
  const Pattern matrix = flat.ofRank(2).where([](const Node& node) { return onlyReshapes(node.op); });
  const Pattern matMul = MatMul(matrix, weight.ofRank(2)).as(product);
  const Pattern gemm = anyOf(
      {Gemm(matrix, weight.ofRank(2), bias.where(isRowBias)).withDefault("beta", 1), Gemm(matrix, weight.ofRank(2))});
  const Pattern linear = anyOf(
      {maybe(Add(matMul, bias.where(isRowBias))), gemm.withDefault("alpha", 1).withDefault("transA", 0).as(product)});
  const Pattern formula = (Reshape | Unsqueeze)(linear, anyOthers());
  return inexact(shapeBased(rule("unflatten-linear", formula, [=](const Match& match, Patch& patch) {
    Node& restore = match.root();
    const Shape* shape = restore.output()->shape();
    if (shape == nullptr || !patch.prover().sameShape(*restore.input(0), *match[product])) return Verdict::noMatch();
    Value* rows = unflattenedRows(match.node(flat), restore, patch);
    if (rows == nullptr || rows->shape()->size() <= 2) return Verdict::noMatch();  // it would become a Gemm again
    Value* plain = plainWeight(match.node(product), patch);
    if (plain == nullptr) return Verdict::noMatch();
    Value* result = patch.add(Op::MatMul, {rows, plain});
    if (match[bias] != nullptr) result = patch.add(Op::Add, {result, match[bias]});
    const int64_t foldedLater = plain != match[weight] ? 1 : 0;
    return replaceIfGains(restore, Relayout(patch, patch.prover()).reshape(result, *shape), patch, -foldedLater);
  })));
}

}  // namespace onnxslim
