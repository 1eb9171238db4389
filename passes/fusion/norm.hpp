#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// `(x - mean) / sqrt(variance + epsilon) * scale + shift`, or `x / sqrt(mean square + epsilon) * scale`.
struct Norm {
  Value* x = nullptr;
  bool subtractsMean = false;
  /// Sorted.
  std::vector<size_t> axes;
  double epsilon = 0;
  /// Either may be null. Each has the shape of the normalized axes, perhaps behind leading ones.
  Value* scale = nullptr;
  Value* shift = nullptr;
  Value* result = nullptr;
  /// The nodes that spell it out, if it is not one node already.
  std::vector<Node*> nodes;
};

/// Emits ONNX Runtime's norm of a sum, if the norm is over the last axis of one. `scale` and `shift` are constants.
Verdict replaceWithSkipNorm(const Norm& norm, Patch& patch);

/// The RMS norm of a float32 `x` of two or three axes, for a target that has one only for a sum.
Value* addDoubledRmsNorm(Value* x, const Norm& norm, Patch& patch);

}  // namespace onnxslim
