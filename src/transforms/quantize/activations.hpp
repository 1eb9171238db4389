#pragma once

#include "check/check_plan.hpp"
#include "samples/samples.hpp"
#include "transforms/quantize/weights.hpp"

namespace onnxslim::quantize {

/// What the products of a model really multiply their weights by. The numbers lie in a scratch file.
struct Activations {
  /// A float32 matrix of a few thousand rows, by the id of the value that they are from.
  std::map<uint32_t, Tensor> rows;
  /// One of the input sets, small enough to be run many times.
  InputSet example;
  /// Where the inputs came from, as in "generated inputs".
  std::string source;

  /// The ids of those rows that the weight is multiplied by, sorted.
  std::vector<uint32_t> inputsOf(const Weight& weight) const;
};

/// Runs the model on the plan's inputs, on text that it writes itself, or on generated inputs. Products in loops are
/// left out. The model must have been inferred. Throws RuntimeFailure if it cannot be run.
Activations recordActivations(Model& model, const std::vector<Weight>& weights, const CheckPlan& plan);

}  // namespace onnxslim::quantize
