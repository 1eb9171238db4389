#pragma once

#include "onnxslim/check.hpp"
#include "transforms/precision/ranges.hpp"

namespace onnxslim::precision {

/// Runs a clone of the inferred model on the check's inputs, and records how large its values get.
/// Gives the cause if it cannot be run.
std::optional<std::string> calibrate(Model& model, const CheckOptions& options, Ranges& ranges);

}  // namespace onnxslim::precision
