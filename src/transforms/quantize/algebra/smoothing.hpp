#pragma once

#include "transforms/quantize/weights.hpp"

// What a product does about the outliers in its input, before that is rounded to 8 bits. Each matrix of `inputs` holds
// rows of one sample.
namespace onnxslim::quantize {

/// A factor for each column of the inputs, which moves half of its outliers into the weights' rows. Those must then be
/// divided by it. Empty if the inputs are all 0, or not finite.
std::vector<double> smoothingFactors(const std::vector<Tensor>& inputs, const std::vector<Weight>& weights);

/// How many times the squared error of a row grows if all rows of its sample share one range.
double costOfSharedRange(const std::vector<Tensor>& inputs);

}  // namespace onnxslim::quantize
