#pragma once

#include "check/difference.hpp"
#include "check/samples.hpp"

namespace onnxslim {

/// Makes a sample fair to an fp16 model: its fp32 inputs are rounded to fp16, so that both models get the same numbers.
/// If that rounding alone uses up much of the tolerance, the noise is far stronger than the data that the model is made
/// for, and the generated inputs are scaled down first.
void settleForHalf(Sample& sample, const GivenInputs& given, const Tolerance& tolerance, const Runner& run);

}  // namespace onnxslim
