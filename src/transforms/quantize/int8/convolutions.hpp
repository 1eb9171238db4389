#pragma once

#include "transforms/quantize/choice.hpp"

namespace onnxslim::quantize {

/// Gives each weight's convolution its codes, and rounds the values around it. One whose values have no range keeps
/// float activations.
void carryIntegerConvolutions(Model& model, const std::vector<std::pair<Weight, const Choice*>>& convolutions,
                              ValueRanges ranges, Int8Style style);

/// A convolution's numbers, with its bias as int32.
struct IntegerFilters {
  Tensor codes;
  std::vector<double> scales;
  Ints bias;
};

/// The bias has the scale of the input times that of its filter. Where it would not fit, or would be coarse, that
/// filter gets another scale.
IntegerFilters withIntegerBias(const Rounded& rounded, const std::vector<double>& bias, float inputScale);

}  // namespace onnxslim::quantize
