#pragma once

#include "infer/prover.hpp"

namespace onnxslim {

/// A value that takes evenly spaced indices along one axis of another, whose size on that axis is static.
struct Part {
  Value* whole = nullptr;
  size_t axis = 0;
  int64_t start = 0;
  int64_t length = 0;
  int64_t step = 1;
  /// A Gather with a scalar index.
  bool dropsAxis = false;

  bool isRun() const { return step == 1 && !dropsAxis; }
};

/// Reads a Slice, an output of a Split, or a Gather of neighboring indices.
std::optional<Part> partOf(const Value& value, const Prover& prover);

}  // namespace onnxslim
