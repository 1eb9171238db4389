#include "rewrite/pattern.hpp"
#include "rewrite/relayout.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// An operand of a MatMul as a batch of matrices.
struct Matrices {
  Shape batch;
  Shape matrix;
};

std::optional<Matrices> matricesOf(const Value& operand, bool isLeft) {
  const Shape* shape = operand.shape();
  if (shape == nullptr || shape->empty()) return std::nullopt;
  if (shape->size() == 1) return Matrices{{}, isLeft ? Shape{1, shape->front()} : Shape{shape->front(), 1}};
  return Matrices{{shape->begin(), shape->end() - 2}, {shape->end() - 2, shape->end()}};
}

/// Whether the two hold the same matrices in the same order.
bool holdSameMatrices(const Matrices& a, const Matrices& b, const Prover& prover) {
  return prover.equal(a.matrix, b.matrix) && prover.equal(product(a.batch), product(b.batch));
}

/// Whether the n-th matrix of one side meets the n-th of the other, or its only one.
bool pairInOrder(const Matrices& a, const Matrices& b, const Prover& prover) {
  return a.batch.empty() || b.batch.empty() || prover.equal(a.batch, b.batch);
}

}  // namespace

Rule unflattenBatches() {
  const Capture a, b, product;
  const Operator reshapes = Reshape | Flatten | Squeeze | Unsqueeze;
  const auto operand = [&](const Capture& x) { return anyOf({shared(reshapes(x, anyOthers())), x}); };
  const Pattern formula = reshapes(MatMul(operand(a), operand(b)).as(product), anyOthers());
  return inexact(shapeBased(rule("unflatten-batch", formula, [=](const Match& match, Patch& patch) {
    const Prover& prover = patch.prover();
    const Node& matMul = match.node(product);
    const Shape* shape = match.root().output()->shape();
    const auto left = matricesOf(*match[a], true);
    const auto right = matricesOf(*match[b], false);
    const auto oldLeft = matricesOf(*matMul.input(0), true);
    const auto oldRight = matricesOf(*matMul.input(1), false);
    if (shape == nullptr || !left || !right || !oldLeft || !oldRight || Values{match[a], match[b]} == matMul.inputs() ||
        !holdSameMatrices(*left, *oldLeft, prover) || !holdSameMatrices(*right, *oldRight, prover)) {
      return Verdict::noMatch();
    }
    if (!pairInOrder(*left, *right, prover) || !pairInOrder(*oldLeft, *oldRight, prover))
      return Verdict::decline("broadcasting could pair other matrices");
    Value* result = patch.addLike(matMul, {match[a], match[b]}).output();
    return replaceIfGains(match.root(), Relayout(patch, prover).reshape(result, *shape), patch);
  })));
}

}  // namespace onnxslim
