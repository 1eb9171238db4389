#pragma once

#include "rewrite/pattern.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {

/// A node that computes `input * scale + shift`, with constants for each index of axis 1.
struct ChannelAffine {
  const Node* node = nullptr;
  std::vector<double> scale;
  std::vector<double> shift;

  /// Reads an inference BatchNormalization, or an Add, Sub, Mul or Div with a constant.
  static std::optional<ChannelAffine> of(const Node& node);

  /// The result for an input of `bias`, one number a channel. Nothing if `type` cannot hold that.
  std::optional<Tensor> appliedTo(std::vector<double> bias, DataType type) const;
  /// Replaces the node by `product`, the Conv, Gemm or MatMul before it, with a new weight and a new bias.
  /// `factors` spreads `scale` over the weight, and `bias` is the product's own.
  Verdict foldInto(const Node& product, const std::optional<ChannelFactors>& factors, std::vector<double> bias,
                   Patch& patch) const;
};

/// The numbers of a float constant with one for each channel; zeros if `value` is null.
std::optional<std::vector<double>> channelNumbers(const Value* value, size_t channels);

/// The two forms of node that `ChannelAffine::of` reads.
Pattern batchNormOf(const Pattern& x);
Pattern constantArithmeticOn(const Pattern& x);

/// A node like a Conv, Gemm or MatMul that adds its third input, if it has one, as it is.
Value* addLikeWithBias(const Node& product, const Values& inputs, Patch& patch);

}  // namespace onnxslim
