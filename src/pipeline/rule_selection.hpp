#pragma once

#include "onnxslim/onnxslim.hpp"
#include "pipeline/passes.hpp"

namespace onnxslim {

/// The phases without the rules that the options leave out. Throws Error for a name that stands for nothing.
Phases selectPhases(const Options& options);

}  // namespace onnxslim
