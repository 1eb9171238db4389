#include "rewrite/builders.hpp"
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

/// `rows * weight + bias` for a matrix of rows.
struct Linear {
  Node* product = nullptr;
  Value* bias = nullptr;
};

std::optional<Linear> linearBehind(const Value& value) {
  Linear linear{value.producer};
  if (const Node* add = value.producedBy(Op::Add)) {
    const size_t side = add->input(0)->constant ? 1 : 0;
    linear = {add->input(side)->producedBy(Op::MatMul), add->input(1 - side)};
  } else if (const Node* gemm = value.producedBy(Op::Gemm)) {
    linear.bias = gemm->input(2);
    const bool scales =
        gemm->floatAttribute("alpha", 1) != 1 || (linear.bias != nullptr && gemm->floatAttribute("beta", 1) != 1);
    if (scales || gemm->intAttribute("transA", 0) != 0) return std::nullopt;
  } else if (value.producedBy(Op::MatMul) == nullptr) {
    return std::nullopt;
  }
  const Node* product = linear.product;
  if (product == nullptr || !product->input(0)->fact.hasRank(2) || !product->input(1)->fact.hasRank(2) ||
      (linear.bias != nullptr && !isRowBias(*linear.bias))) {
    return std::nullopt;
  }
  return linear;
}

Verdict unflatten(Node& node, Patch& patch) {
  const Prover& prover = patch.prover();
  const auto linear = node.output()->shape() != nullptr ? linearBehind(*node.input(0)) : std::nullopt;
  const Node* flatten = linear ? linear->product->input(0)->producer : nullptr;
  if (flatten == nullptr || !onlyReshapes(flatten->op) ||
      !prover.sameShape(*node.input(0), *linear->product->output())) {
    return Verdict::noMatch();
  }
  const Relayout relayout(patch, prover);
  const Dim depth = flatten->output()->shape()->back();
  Value* rows = flatten->input(0);
  // Empty rows may have been reshaped to any number of them.
  if (rows->shape() == nullptr || rows->shape()->empty() || !prover.equal(rows->shape()->back(), depth) ||
      !prover.atLeast(depth, 1)) {
    Shape shape = *node.output()->shape();
    if (shape.empty() || !prover.equal(shape.back(), node.input(0)->shape()->back())) return Verdict::noMatch();
    shape.back() = depth;
    rows = prover.atLeast(node.input(0)->shape()->back(), 1) ? relayout.reshape(rows, shape) : nullptr;
  }
  // A matrix would only become a Gemm again.
  Value* weight = rows != nullptr && rows->shape()->size() > 2 ? plainWeight(*linear->product, patch) : nullptr;
  if (weight == nullptr) return Verdict::noMatch();
  Value* result = patch.add(Op::MatMul, {rows, weight});
  if (linear->bias != nullptr) result = patch.add(Op::Add, {result, linear->bias});
  patch.swallow(linear->product);
  const int64_t foldedLater = weight != linear->product->input(1) ? 1 : 0;
  return replaceIfGains(node, relayout.reshape(result, *node.output()->shape()), patch, -foldedLater);
}

}  // namespace

Rule unflattenLinear() { return inexact(shapeBased({"unflatten-linear", {Op::Reshape, Op::Unsqueeze}, unflatten})); }

}  // namespace onnxslim
