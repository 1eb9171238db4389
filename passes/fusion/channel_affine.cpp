#include "fusion/channel_affine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace onnxslim {
namespace {

size_t dataIndex(const Node& node) { return node.op != Op::BatchNormalization && node.input(0)->constant ? 1 : 0; }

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
  return ChannelAffine{node.input(0), std::move(*scale), std::move(*shift)};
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

Node* affineSource(const Node& node) { return node.input(dataIndex(node))->producer; }

std::optional<std::vector<double>> channelNumbers(const Value* value, size_t channels) {
  if (value == nullptr) return std::vector<double>(channels);
  if (!value->constant || !isFloat(value->type()) || std::cmp_not_equal(value->constant->count(), channels))
    return std::nullopt;
  return value->constant->numbers();
}

std::optional<ChannelAffine> ChannelAffine::of(const Node& node) {
  constexpr int64_t kMostChannels = 1 << 20;
  const size_t data = dataIndex(node);
  const Shape* shape = node.input(data)->shape();
  const int64_t count = shape != nullptr && shape->size() >= 2 ? (*shape)[1].constant().value_or(0) : 0;
  if (count < 1 || count > kMostChannels) return std::nullopt;
  const auto channels = static_cast<size_t>(count);
  if (node.op == Op::BatchNormalization) return ofBatchNorm(node, channels);

  const auto numbers = alongChannels(*node.input(1 - data), shape->size(), channels);
  if (!numbers || (node.op == Op::Div && data == 1)) return std::nullopt;
  const bool negatesInput = node.op == Op::Sub && data == 1;
  ChannelAffine affine{node.input(data), std::vector<double>(channels, negatesInput ? -1 : 1),
                       std::vector<double>(channels)};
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

bool ChannelAffine::shifts() const {
  return std::ranges::any_of(shift, [](double number) { return number != 0; });
}

}  // namespace onnxslim
