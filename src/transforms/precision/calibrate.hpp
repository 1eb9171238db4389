#pragma once

#include "check/check_plan.hpp"
#include "transforms/precision/ranges.hpp"

namespace onnxslim::precision {

/// Runs a clone of the inferred model on the check's inputs, and records how large its values get.
/// Gives the cause if it cannot be run.
std::optional<std::string> calibrate(Model& model, const CheckPlan& plan, Ranges& ranges);

}  // namespace onnxslim::precision
