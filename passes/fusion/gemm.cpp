#include <algorithm>

#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {
namespace {

bool hasGemmKernel(DataType type) { return isFloat(type) && type != DataType::Bfloat16; }

/// Runtimes turn a Dequantize before a MatMul into integer arithmetic, and need to find both as they are.
bool readsQuantized(const Node& product) {
  return std::ranges::any_of(product.inputs(), [](const Value* input) {
    return input != nullptr && input->producer != nullptr && isDequantize(input->producer->op);
  });
}

Verdict fuseAdd(Node& add, Patch& patch) {
  Verdict verdict;
  for (const size_t side : {0UL, 1UL}) {
    Node* product = add.input(side)->producer;
    Value* bias = add.input(1 - side);
    if (product == nullptr || (product->op != Op::MatMul && (product->op != Op::Gemm || product->input(2) != nullptr)))
      continue;
    if (!product->input(0)->fact.hasRank(2) || !product->input(1)->fact.hasRank(2) || bias == add.input(side)) continue;
    if (!hasGemmKernel(add.output()->type()) || readsQuantized(*product)) {
      verdict = Verdict::decline("Gemm is only for plain float operands");
    } else if (bias->shape() == nullptr ||
               !patch.prover().broadcastsInto(*bias->shape(), *product->output()->shape())) {
      verdict = Verdict::decline("the addend may be larger than the product");
    } else if (product->output()->onlyUser() == &add) {
      patch.swallow(product);
      const Values inputs{product->input(0), product->input(1), bias};
      return replaceWith(
          add,
          product->op == Op::Gemm ? patch.addLike(*product, inputs, {{"beta"}}).output() : patch.add(Op::Gemm, inputs),
          patch);
    }
  }
  return verdict;
}

/// `beta * C` for each column, if C is the same in every row.
std::optional<std::vector<double>> columnBias(const Node& gemm, size_t columns) {
  const Value* bias = gemm.input(2);
  std::optional<std::vector<double>> numbers;
  if (const auto single = scalarOf(bias)) {
    numbers.emplace(columns, *single);
  } else if (bias == nullptr || (bias->constant && bias->constant->rank() > 0 &&
                                 bias->constant->dims().back() == bias->constant->count())) {
    numbers = channelNumbers(bias, columns);
  }
  for (size_t i = 0; numbers && i < columns; ++i) (*numbers)[i] *= gemm.floatAttribute("beta", 1);
  return numbers;
}

Verdict fuseAffine(Node& node, Patch& patch) {
  Node* gemm = affineSource(node);
  if (gemm == nullptr || (gemm->op != Op::Gemm && gemm->op != Op::MatMul) || gemm->output()->onlyUser() != &node)
    return Verdict::noMatch();
  Value* weight = gemm->input(1);
  if (!weight->constant || !weight->fact.hasRank(2) || !gemm->input(0)->fact.hasRank(2)) return Verdict::noMatch();
  const auto affine = ChannelAffine::of(node);
  const auto bias = affine ? columnBias(*gemm, affine->scale.size()) : std::nullopt;
  if (!bias || !hasGemmKernel(weight->type()) || readsQuantized(*gemm) || weight->constant->count() == 0)
    return Verdict::noMatch();
  if (std::ranges::any_of(affine->scale, [](double factor) { return factor != 1; })) {
    if (!mayCopyWeight(*weight, *gemm)) return Verdict::decline("the weight is shared, and would be stored twice");
    const int64_t run = gemm->intAttribute("transB", 0) != 0 ? weight->constant->dims()[1] : 1;
    const auto scaledWeight = scaled(*weight->constant, {affine->scale, run});
    if (!scaledWeight) return Verdict::decline("the scaled weight would leave the range of its type");
    weight = patch.constant(*scaledWeight, weight->name);
  }
  const auto newBias = affine->appliedTo(*bias, weight->type());
  if (!newBias) return Verdict::decline("the new bias would leave the range of its type");
  Values inputs{gemm->input(0), weight};
  if (gemm->input(2) != nullptr || affine->shifts()) inputs.push_back(patch.constant(*newBias, weight->name + "_bias"));
  patch.swallow(gemm);
  const bool becomesGemm = gemm->op == Op::MatMul && inputs.size() == 3;
  return replaceWith(
      node, becomesGemm ? patch.add(Op::Gemm, inputs) : patch.addLike(*gemm, inputs, {{"beta"}}).output(), patch);
}

Verdict fuseTranspose(Node& product, Patch& patch) {
  const bool isMatMul = product.op == Op::MatMul;
  if (!product.input(0)->fact.hasRank(2) || !product.input(1)->fact.hasRank(2)) return Verdict::noMatch();
  if (isMatMul && (patch.opset() < 11 || !hasGemmKernel(product.output()->type())))
    return Verdict::noMatch();  // C was required
  for (const size_t side : {0UL, 1UL}) {
    const Node* transpose = product.input(side)->producedBy(Op::Transpose);
    if (transpose == nullptr || permutationOf(*transpose) != Ints{1, 0} || readsQuantized(*transpose)) continue;
    Values inputs = product.inputs();
    inputs[side] = transpose->input(0);
    const char* flag = side == 0 ? "transA" : "transB";
    const Attributes flipped{{flag, int64_t{product.intAttribute(flag, 0) != 0 ? 0 : 1}}};
    return replaceWith(
        product, isMatMul ? patch.add(Op::Gemm, inputs, flipped) : patch.addLike(product, inputs, flipped).output(),
        patch);
  }
  return Verdict::noMatch();
}

}  // namespace

Rule fuseMatMulAdd() { return inexact({"fuse-matmul-add", {Op::Add}, fuseAdd}); }
Rule fuseGemmAffine() {
  return inexact({"fuse-gemm-affine", {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::BatchNormalization}, fuseAffine});
}
Rule fuseGemmTranspose() { return inexact({"fuse-gemm-transpose", {Op::Gemm, Op::MatMul}, fuseTranspose}); }

}  // namespace onnxslim
