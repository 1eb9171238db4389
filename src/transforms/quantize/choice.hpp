#pragma once

#include "transforms/quantize/rounding.hpp"

namespace onnxslim::quantize {

/// What calibration has seen of a value. It always holds 0, which padding needs exactly.
struct Range {
  float lowest = 0;
  float highest = 0;

  void add(const Tensor& floats);
};

/// By the id of the value.
using ValueRanges = std::map<uint32_t, Range>;

/// What a layer of integers does to its input first. Products that read the same values share one.
struct InputRounding {
  /// For a convolution: one factor for each channel, which the weight has been divided by.
  std::optional<Tensor> smoothing;
  /// For `Carrier::Dynamic`: each row is divided by its largest magnitude, and its result multiplied by it.
  bool scalesRows = true;
  /// For `Carrier::Static`: that of the smoothed input.
  Range range;
};

/// What becomes of one weight.
struct Choice {
  Form form;
  Rounded rounded;
  /// Only for a convolution or a product of integers, and only if calibration has found something to do.
  std::shared_ptr<const InputRounding> input;
};

}  // namespace onnxslim::quantize
