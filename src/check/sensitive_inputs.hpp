#pragma once

#include <limits>

#include "check/difference.hpp"
#include "samples/samples.hpp"

namespace onnxslim {

/// Those that are given as arrays, and those that the model compares with a constant.
std::set<std::string> inputsOfFixedScale(const Graph& graph, const GivenInputs& given);

/// Multiplies the floats but those that are `fixed`. Masks, counts and scalars are kept too, because their exact values
/// matter. No number passes `largest` then. False if nothing changed.
bool scaleInputs(InputSet& inputs, const std::set<std::string>& fixed, double factor,
                 double largest = std::numeric_limits<double>::max());

/// Random inputs can be far larger than the data that a model is made for, and the model then magnifies every rounding.
/// If rounding the inputs to fp16 moves the outputs by more than `stable`, but no longer does, or far less, once the
/// floats are scaled down, the sample gets the scaled inputs. With `rounds`, its inputs are left rounded.
/// Gives the factor.
double scaleDownIfSensitive(Sample& sample, const std::set<std::string>& fixed, const Tolerance& stable, bool rounds,
                            const Runner& run);

}  // namespace onnxslim
