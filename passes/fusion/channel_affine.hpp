#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// A node that computes `input * scale + shift`, with constants for each index of axis 1.
struct ChannelAffine {
  Value* input = nullptr;
  std::vector<double> scale;
  std::vector<double> shift;

  /// Reads an inference BatchNormalization, or an Add, Sub, Mul or Div with a constant.
  static std::optional<ChannelAffine> of(const Node& node);

  /// The result for an input of `bias`, one number a channel. Nothing if `type` cannot hold that.
  std::optional<Tensor> appliedTo(std::vector<double> bias, DataType type) const;
  bool shifts() const;
};

/// The numbers of a float constant with one for each channel; zeros if `value` is null.
std::optional<std::vector<double>> channelNumbers(const Value* value, size_t channels);

/// The producer of the operand of a binary node, or of a BatchNormalization, that is not a constant.
Node* affineSource(const Node& node);

}  // namespace onnxslim
