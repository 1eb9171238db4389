#include <algorithm>

#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "infer/operands.hpp"

namespace onnxslim {
namespace {

bool hasGemmKernel(DataType type) { return isFloat(type) && type != DataType::Bfloat16; }

/// Runtimes turn a Dequantize before a MatMul into integer arithmetic, and need to find both as they are.
bool readsQuantized(const Node& product) {
  return std::ranges::any_of(product.inputs(), [](const Value* input) {
    return input != nullptr && input->producer != nullptr && isDequantize(input->producer->op);
  });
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

}  // namespace

Rule fuseMatMulAdd() {
  const Capture a, b, product, bias;
  const Pattern formula = Add((MatMul | Gemm)(a.ofRank(2), b.ofRank(2)).as(product), bias);
  return inexact(rule("fuse-matmul-add", formula, [=](const Match& match, Patch& patch) {
    const Node& node = match.node(product);
    if (match[bias] == match[product]) return Verdict::noMatch();
    if (!hasGemmKernel(match.root().output()->type()) || readsQuantized(node))
      return Verdict::decline("Gemm is only for plain float operands");
    if (match[bias]->shape() == nullptr ||
        !patch.prover().broadcastsInto(*match[bias]->shape(), *match[product]->shape()))
      return Verdict::decline("the addend may be larger than the product");
    if (match[product]->onlyUser() != &match.root()) return Verdict::noMatch();
    return replaceWith(match, addLikeWithBias(node, {match[a], match[b], match[bias]}, patch), patch);
  }));
}

Rule fuseGemmAffine() {
  const Capture weight, product;
  const Pattern matrices = (Gemm | MatMul)(anything().ofRank(2), constant(weight).ofRank(2), anyOthers()).as(product);
  const Pattern formula = anyOf({constantArithmeticOn(matrices), batchNormOf(matrices)});
  return inexact(rule("fuse-gemm-affine", formula, [=](const Match& match, Patch& patch) {
    const Node& gemm = match.node(product);
    const Tensor& matrix = *match[weight]->constant;
    if (match[product]->onlyUser() != &match.root() || matrix.count() == 0) return Verdict::noMatch();
    const auto affine = ChannelAffine::of(match.root());
    const auto bias = affine ? columnBias(gemm, affine->scale.size()) : std::nullopt;
    if (!bias || !hasGemmKernel(matrix.type()) || readsQuantized(gemm)) return Verdict::noMatch();
    const int64_t run = gemm.intAttribute("transB", 0) != 0 ? matrix.dims()[1] : 1;
    return affine->foldInto(gemm, ChannelFactors{affine->scale, run}, *bias, patch);
  }));
}

Rule fuseGemmTranspose() {
  const Capture source, transposed;
  const auto swapsAxes = [](const Node& node) { return permutationOf(node) == Ints{1, 0} && !readsQuantized(node); };
  const Pattern t = shared(Transpose(source)).ofRank(2).where(swapsAxes).as(transposed);
  const Pattern matrix = anything().ofRank(2);
  const Pattern formula = anyOf({(Gemm | MatMul)(t, matrix, anyOthers()), (Gemm | MatMul)(matrix, t, anyOthers())});
  return inexact(rule("fuse-gemm-transpose", formula, [=](const Match& match, Patch& patch) {
    const Node& product = match.root();
    const bool isMatMul = product.op == Op::MatMul;
    // Before opset 11, a Gemm must have a bias.
    if (isMatMul && (patch.opset() < 11 || !hasGemmKernel(product.output()->type()))) return Verdict::noMatch();
    const bool isFirst = product.input(0) == match[transposed];
    Values inputs = product.inputs();
    inputs[isFirst ? 0 : 1] = match[source];
    const char* flag = isFirst ? "transA" : "transB";
    const Attributes flipped{{flag, int64_t{product.intAttribute(flag, 0) != 0 ? 0 : 1}}};
    Node& gemm = isMatMul ? patch.addNode(Op::Gemm, inputs, flipped) : patch.addLike(product, inputs, flipped);
    return replaceWith(match, gemm.output(), patch);
  }));
}

}  // namespace onnxslim
