#pragma once

#include "rewrite/pattern.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {

/// A node that computes `input * scale + shift`, with constants for each index of one axis, its channels.
struct ChannelAffine {
  const Node* node = nullptr;
  std::vector<double> scale;
  std::vector<double> shift;

  /// Reads an inference BatchNormalization, or an Add, Sub, Mul or Div with a constant, along axis 1.
  static std::optional<ChannelAffine> of(const Node& node);
  /// The same along an axis of `view`, which holds the node's input or its result, perhaps in another shape.
  static std::optional<ChannelAffine> along(const Node& node, const Value& view, size_t axis, const Prover& prover);

  /// Whether it treats all channels alike.
  bool isUniform() const;
  /// Whether the largest factor is more than this many times the smallest.
  bool spreadsBeyond(double ratio) const;

  /// The result for an input of `bias`, one number a channel. Nothing if `type` cannot hold that.
  std::optional<Tensor> appliedTo(std::vector<double> bias, DataType type) const;
  /// Makes `product`, the Conv, Gemm or MatMul before the node, anew with another weight and bias. `factors` spreads
  /// `scale` over the weight, and `bias` is the product's own. What `finish` makes of the result replaces the node.
  Verdict foldInto(const Node& product, const std::optional<ChannelFactors>& factors, std::vector<double> bias,
                   const std::function<Value*(Value*)>& finish, Patch& patch) const;
};

constexpr std::string_view kSpreadRuinsQuantizing =
    "the factors differ so much that the weight could no longer be quantized";

/// The numbers of a float constant with one for each channel; zeros if `value` is null.
std::optional<std::vector<double>> channelNumbers(const Value* value, size_t channels);

/// What a Conv, Gemm or MatMul adds to each channel, if that is constant.
std::optional<std::vector<double>> biasOf(const Node& product, size_t channels);

/// The two forms of node that `ChannelAffine::of` reads.
Pattern batchNormOf(const Pattern& x);
Pattern constantArithmeticOn(const Pattern& x);

Pattern maybeReshaped(const Pattern& x);
/// For an `outer` that is `inner` or a reshaping of it: the same of `replacement`.
Value* reshapedLike(const Value& outer, const Value& inner, Value* replacement, Patch& patch);
/// The operand of either form that is not the constant.
Value* dataOf(const Node& affine);

/// A node like a Conv, Gemm or MatMul that adds its third input, if it has one, as it is.
Value* addLikeWithBias(const Node& product, const Values& inputs, Patch& patch);

}  // namespace onnxslim
