#include "fusion/channel_affine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace onnxslim {
namespace {

std::optional<ChannelAffine> ofBatchNorm(const Node& node, size_t channels) {
  if (!isDeterministic(node) || node.intAttribute("spatial", 1) == 0) return std::nullopt;
  auto scale = channelNumbers(node.input(1), channels);
  auto shift = channelNumbers(node.input(2), channels);
  const auto mean = channelNumbers(node.input(3), channels);
  const auto variance = channelNumbers(node.input(4), channels);
  if (!scale || !shift || !mean || !variance) return std::nullopt;
  const double epsilon = node.floatAttribute("epsilon", 1e-5F);
  for (size_t c = 0; c < channels; ++c) {
    (*scale)[c] /= std::sqrt((*variance)[c] + epsilon);
    (*shift)[c] -= (*mean)[c] * (*scale)[c];
  }
  return ChannelAffine{&node, std::move(*scale), std::move(*shift)};
}

/// A constant that varies along axis 1 at most, once it is aligned with a tensor of this rank.
std::optional<std::vector<double>> alongChannels(const Value& operand, size_t rank, size_t channels) {
  if (!operand.constant || !isFloat(operand.type()) || operand.constant->rank() > rank) return std::nullopt;
  const Tensor& tensor = *operand.constant;
  if (tensor.count() == 1) return std::vector<double>(channels, tensor.numbers()[0]);
  const bool isAligned = tensor.rank() + 1 >= rank && tensor.dims()[tensor.rank() + 1 - rank] == tensor.count();
  return isAligned ? channelNumbers(&operand, channels) : std::nullopt;
}

}  // namespace

Pattern batchNormOf(const Pattern& x) { return BatchNormalization(x, anyOthers()); }

Pattern constantArithmeticOn(const Pattern& x) {
  return anyOf({(Add | Sub | Mul | Div)(x, constant()), Sub(constant(), x)});
}

Value* addLikeWithBias(const Node& product, const Values& inputs, Patch& patch) {
  if (product.op == Op::MatMul && inputs.size() == 3) return patch.add(Op::Gemm, inputs);
  return patch.addLike(product, inputs, {{"beta"}}).output();
}

std::optional<std::vector<double>> channelNumbers(const Value* value, size_t channels) {
  if (value == nullptr) return std::vector<double>(channels);
  if (!value->constant || !isFloat(value->type()) || std::cmp_not_equal(value->constant->count(), channels))
    return std::nullopt;
  return value->constant->numbers();
}

std::optional<ChannelAffine> ChannelAffine::of(const Node& node) {
  constexpr int64_t kMostChannels = 1 << 20;
  const size_t data = node.op != Op::BatchNormalization && node.input(0)->constant ? 1 : 0;
  const Shape* shape = node.input(data)->shape();
  const int64_t count = shape != nullptr && shape->size() >= 2 ? (*shape)[1].constant().value_or(0) : 0;
  if (count < 1 || count > kMostChannels) return std::nullopt;
  const auto channels = static_cast<size_t>(count);
  if (node.op == Op::BatchNormalization) return ofBatchNorm(node, channels);

  const auto numbers = alongChannels(*node.input(1 - data), shape->size(), channels);
  if (!numbers || (node.op == Op::Div && data == 1)) return std::nullopt;
  const bool negatesInput = node.op == Op::Sub && data == 1;
  ChannelAffine affine{&node, std::vector<double>(channels, negatesInput ? -1 : 1), std::vector<double>(channels)};
  for (size_t c = 0; c < channels; ++c) {
    const double number = (*numbers)[c];
    if (node.op == Op::Mul || node.op == Op::Div) {
      affine.scale[c] = node.op == Op::Mul ? number : 1 / number;
    } else {
      affine.shift[c] = node.op == Op::Add || negatesInput ? number : -number;
    }
  }
  return affine;
}

std::optional<Tensor> ChannelAffine::appliedTo(std::vector<double> bias, DataType type) const {
  for (size_t c = 0; c < bias.size(); ++c) {
    bias[c] = bias[c] * scale[c] + shift[c];
    if (!(std::abs(bias[c]) <= largestFinite(type))) return std::nullopt;
  }
  return Tensor::ofNumbers(type, {std::ssize(bias)}, bias);
}

Verdict ChannelAffine::foldInto(const Node& product, const std::optional<ChannelFactors>& factors,
                                std::vector<double> bias, Patch& patch) const {
  Value* weight = product.input(1);
  if (std::ranges::any_of(scale, [](double factor) { return factor != 1; })) {
    if (!mayCopyWeight(*weight, product)) return Verdict::decline("the weight is shared, and would be stored twice");
    const auto scaledWeight = factors ? scaled(*weight->constant, *factors) : std::nullopt;
    if (!scaledWeight) return Verdict::decline("the scaled weight would leave the range of its type");
    weight = patch.constant(*scaledWeight, weight->name);
  }
  const auto newBias = appliedTo(std::move(bias), weight->type());
  if (!newBias) return Verdict::decline("the new bias would leave the range of its type");
  Values inputs{product.input(0), weight};
  if (product.input(2) != nullptr || std::ranges::any_of(shift, [](double number) { return number != 0; }))
    inputs.push_back(patch.constant(*newBias, weight->name + "_bias"));
  patch.replace(node->output(), addLikeWithBias(product, inputs, patch));
  return Verdict::rewrite();
}

}  // namespace onnxslim
