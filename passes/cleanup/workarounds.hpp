#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// Respells nodes that ONNX Runtime gets wrong once it knows their shapes, as it does more often after slimming, or
/// at a newer opset than the original's. It comes after all other rules, and cannot be skipped.
Rule avoidRuntimeFaults(const Model& original);
/// Whether a function holds arithmetic on an empty constant, where that rule does not reach it.
bool callsEmptyArithmetic(Model& model);

/// Gives a backward Slice an end that ONNX Runtime infers as it runs it. It comes early, and again last.
Rule endBackwardSlices();

/// Puts a copy between two nodes that the target would misread together. It too comes last, and cannot be skipped.
Rule separateMisreadNodes(Model& original);

/// Whether runtimes have a Max for this type of integers.
inline bool hasIntegerMax(DataType type, const Patch& patch) {
  return patch.opset() >= 12 && (type == DataType::Int64 || type == DataType::Int32);
}

}  // namespace onnxslim
