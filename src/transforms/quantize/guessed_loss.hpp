#pragma once

#include <unordered_map>

#include "transforms/quantize/weights.hpp"

namespace onnxslim::quantize {

/// What each weight will lose by rounding, relative to the others, going by its place in the graph.
std::unordered_map<const Weight*, double> guessLosses(Model& model, const std::vector<Weight>& weights);

}  // namespace onnxslim::quantize
