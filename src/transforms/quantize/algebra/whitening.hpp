#pragma once

#include "transforms/quantize/weights.hpp"

// The rows of an output head share a large mean and a few loud directions, and its input is largest where they are
// quiet. Rounding is far kinder to them in a basis where they are centered, uncorrelated and without outliers.
namespace onnxslim::quantize {

/// Gives the weight a `basis`, and its numbers in it. It stays as it is if its numbers are all alike or not finite.
void whiten(Weight& weight);

/// Takes rows of a product's input to the basis.
Tensor inBasis(const Tensor& rows, const Basis& basis);

}  // namespace onnxslim::quantize
