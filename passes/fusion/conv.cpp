#include <algorithm>

#include "fusion/channel_affine.hpp"
#include "fusion/fusion.hpp"
#include "tensor/recipes.hpp"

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

Verdict fuseIntoConv(Node& node, Patch& patch) {
  Node* conv = affineSource(node);
  if (conv == nullptr || (conv->op != Op::Conv && conv->op != Op::ConvTranspose)) return Verdict::noMatch();
  Value* weight = conv->input(1);
  const auto affine = ChannelAffine::of(node);
  if (!affine || !isFloat(weight->type())) return Verdict::noMatch();
  const auto bias = channelNumbers(conv->input(2), affine->scale.size());
  if (!bias || !weight->constant) return Verdict::decline("the convolution's weight or bias is not a constant");
  if (conv->output()->onlyUser() != &node) return Verdict::decline("the convolution's result is also needed elsewhere");
  if (std::ranges::any_of(affine->scale, [](double factor) { return factor != 1; })) {
    if (!mayCopyWeight(*weight, *conv)) return Verdict::decline("the weight is shared, and would be stored twice");
    const auto factors = weightFactors(*conv, *weight->constant, affine->scale);
    const auto scaledWeight = factors ? scaled(*weight->constant, *factors) : std::nullopt;
    if (!scaledWeight) return Verdict::decline("the scaled weight would leave the range of its type");
    weight = patch.constant(*scaledWeight, weight->name);
  }
  const auto newBias = affine->appliedTo(*bias, weight->type());
  if (!newBias) return Verdict::decline("the new bias would leave the range of its type");
  Values inputs{conv->input(0), weight};
  if (conv->input(2) != nullptr || affine->shifts()) inputs.push_back(patch.constant(*newBias, weight->name + "_bias"));
  patch.swallow(conv);
  return replaceWith(node, patch.addLike(*conv, inputs).output(), patch);
}

Verdict fuseIntoBatchNorm(Node& node, Patch& patch) {
  Node* norm = affineSource(node);
  if (norm == nullptr || norm->op != Op::BatchNormalization || !ChannelAffine::of(*norm)) return Verdict::noMatch();
  const auto affine = ChannelAffine::of(node);
  if (!affine) return Verdict::noMatch();
  const ChannelAffine scaleOnly{nullptr, affine->scale, std::vector<double>(affine->scale.size())};
  const auto scale = scaleOnly.appliedTo(norm->input(1)->constant->numbers(), norm->input(1)->type());
  const auto shift = affine->appliedTo(norm->input(2)->constant->numbers(), norm->input(2)->type());
  if (!scale || !shift) return Verdict::decline("the new scale or bias would leave the range of its type");
  Values inputs = norm->inputs();
  inputs[1] = patch.constant(*scale, inputs[1]->name);
  inputs[2] = patch.constant(*shift, inputs[2]->name);
  patch.swallow(norm);
  return replaceWith(node, patch.addLike(*norm, inputs).output(), patch);
}

Verdict fusePad(Node& conv, Patch& patch) {
  Node* pad = conv.input(0)->producedBy(Op::Pad);
  const auto padding = pad != nullptr ? paddingOf(*pad) : std::nullopt;
  const auto extra = padding ? constants(*padding) : std::nullopt;
  if (!extra || extra->size() < 6) return Verdict::noMatch();
  const bool fillsZero =
      pad->floatAttribute("value", 0) == 0 && (pad->input(2) == nullptr || scalarOf(pad->input(2)) == 0);
  if (pad->stringAttribute("mode", "constant") != "constant" || !fillsZero)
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
  inputs[0] = pad->input(0);
  return replaceWith(conv, patch.addLike(conv, inputs, {{"pads", pads}, {"auto_pad"}}).output(), patch);
}

}  // namespace

Rule fuseConvBatchNorm() { return inexact({"fuse-conv-batchnorm", {Op::BatchNormalization}, fuseIntoConv}); }
Rule fuseConvAffine() { return inexact({"fuse-conv-affine", {Op::Add, Op::Sub, Op::Mul, Op::Div}, fuseIntoConv}); }
Rule fuseBatchNormAffine() {
  return inexact({"fuse-batchnorm-affine", {Op::Add, Op::Sub, Op::Mul, Op::Div}, fuseIntoBatchNorm});
}
Rule fusePadConv() { return {"fuse-pad-conv", {Op::Conv}, fusePad}; }

}  // namespace onnxslim
