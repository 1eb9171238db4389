#pragma once

#include "transforms/quantize/weights.hpp"

// What a layer does about the outliers in its input. Each matrix of `inputs` holds rows of one sample.
namespace onnxslim::quantize {

/// Peaks decide how well the input is rounded, and norms how much the weight's rounding matters.
enum class Size : uint8_t { Peak, Norm };

/// A factor for each column of the inputs, which moves a part of its excess into the weights' rows. Empty if the inputs
/// are all 0, or not finite.
std::vector<double> smoothingFactors(const std::vector<Tensor>& inputs, const std::vector<Weight>& weights, Size size);

/// Multiplies the inputs by the factors, and divides the weights by them. False, with nothing changed, if a number
/// would leave the range of its type.
bool smooth(const std::vector<double>& factors, std::vector<Tensor>& inputs, std::vector<Weight>& weights);

/// How many times the squared error of a row grows if all rows of its sample share one range.
double costOfSharedRange(const std::vector<Tensor>& inputs);

}  // namespace onnxslim::quantize
