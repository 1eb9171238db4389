#pragma once

#include "check/difference.hpp"
#include "samples/samples.hpp"

namespace onnxslim {

/// Random inputs can be far larger than the data that a model is made for, and the model then magnifies every rounding.
/// If rounding the inputs to fp16 moves the outputs by more than `stable`, but no longer does, or far less, once the
/// generated floats are scaled down, the sample gets the scaled inputs. With `rounds`, its inputs are left rounded.
/// The `compared` inputs are not scaled.
void scaleDownIfSensitive(Sample& sample, const GivenInputs& given, const std::set<std::string>& compared,
                          const Tolerance& stable, bool rounds, const Runner& run);

}  // namespace onnxslim
