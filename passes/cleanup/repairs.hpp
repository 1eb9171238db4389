#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// The repairs from the table of faults, for the faults of the patch's target. They come after all other rules, and
/// cannot be skipped.
Rules repairFaults(Model& original);
/// Whether a function holds a node whose shape the runtime gets wrong. No repair reaches there.
bool callsFaultyNode(Model& model);

/// This repair also comes early, so that inference agrees with the runtime.
Rule endBackwardSlices();
/// This one comes only with the fusions, while the axes that meet in an attention are known to be equal.
Rule expandAttentionBiases();

/// The repairs that give a node an operand of its own.
Rule separateMisreadNodes(Model& original);

/// Whether runtimes have a Max for this type of integers.
inline bool hasIntegerMax(DataType type, const Patch& patch) {
  return patch.opset() >= 12 && (type == DataType::Int64 || type == DataType::Int32);
}

}  // namespace onnxslim
