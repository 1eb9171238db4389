#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "ir/build.hpp"
#include "rewrite/size_reads.hpp"

namespace onnxslim {
namespace {

/// Conv weights are [out, in / group, ...]; those of ConvTranspose are [in, out / group, ...].
std::optional<ChannelFactors> weightFactors(const Node& conv, const Tensor& weight, std::vector<double> factors) {
  const Ints& dims = weight.dims();
  if (dims.size() < 3 || weight.count() == 0) return std::nullopt;
  if (conv.op == Op::Conv) return ChannelFactors{std::move(factors), weight.count() / dims[0]};
  const int64_t groups = conv.intAttribute("group", 1);
  if (groups < 1 || dims[0] % groups != 0) return std::nullopt;
  return ChannelFactors{std::move(factors), weight.count() / dims[0] / dims[1], groups};
}

/// `affineOf` gives the pattern of the node that follows the convolution.
Rule fuseIntoConv(std::string_view name, Pattern (*affineOf)(const Pattern&)) {
  const Capture conv, weight, bias;
  const Pattern formula = affineOf(maybeReshaped((Conv | ConvTranspose)(anything(), weight, ifGiven(bias)).as(conv)));
  return inexact(rule(name, formula, [=](const Match& match, Patch& patch) {
    const auto affine = ChannelAffine::along(match.root(), *match[conv], 1, patch.prover());
    if (!affine || !isFloat(match[weight]->type())) return Verdict::noMatch();
    const auto biases = channelNumbers(match[bias], affine->scale.size());
    if (!biases || !match[weight]->constant)
      return Verdict::decline("the convolution's weight or bias is not a constant");
    if (!onlyDataUse(*match[conv]) || !onlyDataUse(*dataOf(match.root())))
      return Verdict::decline("the convolution's result is also needed elsewhere");
    const auto factors = weightFactors(match.node(conv), *match[weight]->constant, affine->scale);
    const auto reshape = [&](Value* result) {
      return reshapedLike(*dataOf(match.root()), *match[conv], result, patch);
    };
    return affine->foldInto(match.node(conv), factors, *biases, reshape, patch);
  }));
}

}  // namespace

Rule fuseConvBatchNorm() { return fuseIntoConv("fuse-conv-batchnorm", batchNormOf); }
Rule fuseConvAffine() { return fuseIntoConv("fuse-conv-affine", constantArithmeticOn); }

Rule fuseBatchNormAffine() {
  const Capture norm, scale, shift;
  const Pattern formula = constantArithmeticOn(BatchNormalization(anything(), scale, shift, anyOthers()).as(norm));
  return inexact(rule("fuse-batchnorm-affine", formula, [=](const Match& match, Patch& patch) {
    const auto affine = ChannelAffine::of(match.root());
    if (!affine || !ChannelAffine::of(match.node(norm))) return Verdict::noMatch();
    const ChannelAffine scaleOnly{nullptr, affine->scale, std::vector<double>(affine->scale.size())};
    const auto newScale = scaleOnly.appliedTo(match[scale]->constant->numbers(), match[scale]->type());
    const auto newShift = affine->appliedTo(match[shift]->constant->numbers(), match[shift]->type());
    if (!newScale || !newShift) return Verdict::decline("the new scale or bias would leave the range of its type");
    Values inputs = match.node(norm).inputs();
    inputs[1] = patch.constant(*newScale, match[scale]->name);
    inputs[2] = patch.constant(*newShift, match[shift]->name);
    return replaceWith(match, patch.addLike(match.node(norm), inputs).output(), patch);
  }));
}

/// `x + x * hard_sigmoid(c)` is `x * clip(alpha * c + beta + 1, 1, 2)`, which spares a pass over all of `x`.
Rule fuseResidualGate() {
  const Capture x, conv, weight, gate;
  const Pattern formula =
      Add(x, Mul(x, HardSigmoid(Conv(anything(), constant(weight), anyOthers()).as(conv)).as(gate)));
  return inexact(rule("fuse-residual-gate", formula, [=](const Match& match, Patch& patch) {
    const Tensor& kernels = *match[weight]->constant;
    if (kernels.rank() < 3 || kernels.count() == 0 || !patch.target().fuses(kernels.type())) return Verdict::noMatch();
    const auto channels = static_cast<size_t>(kernels.dims()[0]);
    const auto bias = biasOf(match.node(conv), channels);
    if (!bias) return Verdict::decline("the convolution's weight or bias is not a constant");
    const ChannelAffine affine{&match.root(),
                               std::vector<double>(channels, match.node(gate).floatAttribute("alpha", 0.2F)),
                               std::vector<double>(channels, match.node(gate).floatAttribute("beta", 0.5F) + 1.0)};
    const auto applyGate = [&](Value* result) {
      return patch.add(Op::Mul, {match[x], build::clip(patch, result, 1, 2)});
    };
    return affine.foldInto(match.node(conv), weightFactors(match.node(conv), kernels, affine.scale), *bias, applyGate,
                           patch);
  }));
}

}  // namespace onnxslim
