#pragma once

#include "check/loss/sample_pool.hpp"
#include "transforms/quantize/assembly.hpp"

namespace onnxslim::quantize {

/// Runs the inferred model on samples from the pool, and rounds each weight again, so that its products with what it
/// really meets change least. Gives how many weights that reached: products in loops are left out.
/// Throws RuntimeFailure if the model cannot be run.
size_t calibrate(Model& model, const std::vector<std::pair<const Weight*, Choice*>>& choices, SamplePool& samples,
                 Watch& watch);

}  // namespace onnxslim::quantize
