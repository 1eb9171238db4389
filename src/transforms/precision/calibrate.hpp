#pragma once

#include "check/loss/sample_pool.hpp"
#include "transforms/precision/ranges.hpp"

namespace onnxslim::precision {

/// Runs a clone of the inferred model on samples from the pool, and records how large its values get.
/// Throws RuntimeFailure if it cannot be run.
void calibrate(Model& model, SamplePool& pool, Watch& watch, Ranges& ranges);

}  // namespace onnxslim::precision
