#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// Respells nodes that ONNX Runtime gets wrong once it knows their shapes, as it does more often after slimming.
/// It comes after all other rules, and cannot be skipped.
Rule avoidRuntimeFaults();

}  // namespace onnxslim
