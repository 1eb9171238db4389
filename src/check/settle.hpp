#pragma once

#include "check/difference.hpp"
#include "check/samples.hpp"

namespace onnxslim {

/// Noise can be far stronger than the data that a model is made for, and the model then magnifies every rounding.
/// If rounding the inputs to fp16 moves the outputs by more than `calm`, and does not once the generated floats are
/// scaled down, the sample becomes the weaker one. With `rounds`, its inputs are left rounded.
void settle(Sample& sample, const GivenInputs& given, const Tolerance& calm, bool rounds, const Runner& run);

}  // namespace onnxslim
