#pragma once

#include "observe/watch.hpp"
#include "samples/samples.hpp"
#include "transforms/quantize/assembly.hpp"

namespace onnxslim::quantize {

/// For each weight, how far the model's outputs on these inputs move if it alone gets its choice: the KL divergence of
/// scores, and the relative squared error of other floats. Throws RuntimeFailure if the model cannot be run.
std::vector<double> measureLosses(Model& model, const std::vector<Weight>& weights, const Plan& plan,
                                  const InputSet& inputs, Watch& watch);

}  // namespace onnxslim::quantize
