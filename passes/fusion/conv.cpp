#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "infer/operands.hpp"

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
  const Pattern formula = affineOf((Conv | ConvTranspose)(anything(), weight, ifGiven(bias)).as(conv));
  return inexact(rule(name, formula, [=](const Match& match, Patch& patch) {
    const auto affine = ChannelAffine::of(match.root());
    if (!affine || !isFloat(match[weight]->type())) return Verdict::noMatch();
    const auto biases = channelNumbers(match[bias], affine->scale.size());
    if (!biases || !match[weight]->constant)
      return Verdict::decline("the convolution's weight or bias is not a constant");
    if (match[conv]->onlyUser() != &match.root())
      return Verdict::decline("the convolution's result is also needed elsewhere");
    const auto factors = weightFactors(match.node(conv), *match[weight]->constant, affine->scale);
    return affine->foldInto(match.node(conv), factors, *biases, patch);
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

Rule fusePadConv() {
  const Capture x, padded;
  const Pattern formula = Conv(shared(Pad(x, anyOthers())).as(padded), anyOthers());
  return rule("fuse-pad-conv", formula, [=](const Match& match, Patch& patch) {
    const Node& conv = match.root();
    const Node& pad = match.node(padded);
    const auto extra = constants(paddingOf(pad).value_or(Shape()));
    if (!extra || extra->size() < 6) return Verdict::noMatch();
    const bool fillsZero =
        pad.floatAttribute("value", 0) == 0 && (pad.input(2) == nullptr || scalarOf(pad.input(2)) == 0);
    if (pad.stringAttribute("mode", "constant") != "constant" || !fillsZero)
      return Verdict::decline("the Pad does not fill with zeros");
    const std::string autoPad = conv.stringAttribute("auto_pad", "NOTSET");
    if (autoPad != "NOTSET" && autoPad != "VALID") return Verdict::decline("the Conv works out its own padding");
    const size_t rank = extra->size() / 2;
    Ints pads(2 * (rank - 2));
    if (autoPad == "NOTSET") pads = conv.intsAttribute("pads", pads);
    if (pads.size() != 2 * (rank - 2)) return Verdict::noMatch();
    auto next = pads.begin();
    for (size_t i = 0; i < extra->size(); ++i) {
      const int64_t amount = (*extra)[i];
      const bool isSpatial = i % rank >= 2;
      if (amount < 0 || amount > INT32_MAX || (!isSpatial && amount != 0))
        return Verdict::decline("the Pad crops, or pads batch or channels");
      if (isSpatial) *next++ += amount;
    }
    Values inputs = conv.inputs();
    inputs[0] = match[x];
    return replaceWith(match, patch.addLike(conv, inputs, {{"pads", pads}, {"auto_pad"}}).output(), patch);
  });
}

}  // namespace onnxslim
