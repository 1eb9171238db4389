#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "fusion/operands.hpp"
#include "infer/operands.hpp"
#include "infer/quantized.hpp"
#include "rewrite/size_reads.hpp"

namespace onnxslim {
namespace {

bool hasGemmKernel(DataType type) { return isFloat(type) && type != DataType::Bfloat16; }

}  // namespace

Rule fuseMatMulAdd() {
  const Capture a, b, product, bias;
  const Pattern formula = Add((MatMul | Gemm)(a.ofRank(2), b.ofRank(2)).as(product), bias);
  return inexact(rule("fuse-matmul-add", formula, [=](const Match& match, Patch& patch) {
    const Node& node = match.node(product);
    if (match[bias] == match[product]) return Verdict::noMatch();
    if (!hasGemmKernel(match.root().output()->type()) || readsDequantized(node))
      return Verdict::decline("Gemm is only for plain float operands");
    if (match[bias]->shape() == nullptr ||
        !patch.prover().broadcastsInto(*match[bias]->shape(), *match[product]->shape()))
      return Verdict::decline("the addend may be larger than the product");
    if (!onlyDataUse(*match[product])) return Verdict::noMatch();
    return replaceWith(match, addLikeWithBias(node, {match[a], match[b], match[bias]}, patch), patch);
  }));
}

Rule fuseGemmAffine() {
  const Capture weight, product;
  const Pattern matrices = (Gemm | MatMul)(anything().ofRank(2), constant(weight).ofRank(2), anyOthers()).as(product);
  const Pattern formula = anyOf({constantArithmeticOn(maybeReshaped(matrices)), batchNormOf(maybeReshaped(matrices))});
  return inexact(rule("fuse-gemm-affine", formula, [=](const Match& match, Patch& patch) {
    const Node& gemm = match.node(product);
    const Tensor& matrix = *match[weight]->constant;
    const Value& data = *dataOf(match.root());
    if (!onlyDataUse(*match[product]) || !onlyDataUse(data) || matrix.count() == 0) return Verdict::noMatch();
    const auto affine = ChannelAffine::along(match.root(), *match[product], 1, patch.prover());
    const auto bias = affine ? biasOf(gemm, affine->scale.size()) : std::nullopt;
    if (!bias || !hasGemmKernel(matrix.type()) || readsDequantized(gemm)) return Verdict::noMatch();
    const int64_t run = gemm.intAttribute("transB", 0) != 0 ? matrix.dims()[1] : 1;
    const auto reshape = [&](Value* result) { return reshapedLike(data, *match[product], result, patch); };
    return affine->foldInto(gemm, ChannelFactors{affine->scale, run}, *bias, reshape, patch);
  }));
}

Rule fuseLinearAffine() {
  const Capture weight, product, linear;
  const Pattern layer = maybe(Add(MatMul(anything(), constant(weight).ofRank(2)).as(product), constant())).as(linear);
  const Pattern formula = anyOf({constantArithmeticOn(maybeReshaped(layer)), batchNormOf(maybeReshaped(layer))});
  return inexact(rule("fuse-linear-affine", formula, [=](const Match& match, Patch& patch) {
    const Shape* shape = match[product]->shape();
    const bool isNorm = match.root().op == Op::BatchNormalization;
    const auto biased = asBiased(*match[linear]);
    const Value& data = *dataOf(match.root());
    // Without a bias, only a factor or a norm leaves the graph better off.
    const bool addsBias = !biased && (match.root().op == Op::Add || match.root().op == Op::Sub);
    if (shape == nullptr || shape->size() < 3 || addsBias || (match[linear] != match[product] && !biased) ||
        match[weight]->constant->count() == 0 || !isFloat(match[weight]->type()) ||
        readsDequantized(match.node(product))) {
      return Verdict::noMatch();
    }
    const auto affine = ChannelAffine::along(match.root(), *match[product], shape->size() - 1, patch.prover());
    if (!affine || (affine->isUniform() && !isNorm))
      return Verdict::noMatch();  // absorb-scale knows where a scalar must stay
    if (!onlyDataUse(*match[product]) || !onlyDataUse(*match[linear]) || !onlyDataUse(data))
      return Verdict::decline("the layer's result is also needed elsewhere");
    const auto reshape = [&](Value* result) { return reshapedLike(data, *match[linear], result, patch); };
    const std::vector<double> bias = biased ? biased->bias.numbers() : std::vector<double>(affine->scale.size());
    return affine->foldInto(match.node(product), ChannelFactors{affine->scale}, bias, reshape, patch);
  }));
}

Rule fuseGemmTranspose() {
  const Capture source, transposed;
  const auto swapsAxes = [](const Node& node) { return permutationOf(node) == Ints{1, 0} && !readsDequantized(node); };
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
