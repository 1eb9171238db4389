#pragma once

#include <memory>

#include "transforms/quantize/rounding.hpp"

// Rounding with error compensation, which is the method of GPTQ. It has a folder of its own so that Eigen is compiled
// apart from the code around it.
namespace onnxslim::quantize {

/// The second moments of what a weight is multiplied by, in the form that the rounding needs.
struct Moments;

/// Each matrix is float32, with one row for each input vector. Null if the numbers are not finite, or are all 0.
std::shared_ptr<const Moments> momentsOf(const std::vector<Tensor>& inputs, const std::function<void()>& onProgress);

/// The mean squared error of a channel's products with these inputs, without compensation. The first channels stand
/// for all.
double estimateRoundingError(const Weight& weight, const Form& form, const std::vector<Tensor>& inputs);

/// Rounds so that the products with those inputs change as little as possible, and not the weight itself.
/// `roundToNearest` must have accepted the weight. `onProgress` is called on this thread, and may throw.
Rounded roundWithCompensation(const Weight& weight, const Form& form, const Moments& moments,
                              const std::function<void()>& onProgress);

}  // namespace onnxslim::quantize
