#pragma once

#include "infer/prover.hpp"

namespace onnxslim {

/// An int64 or int32 tensor that counts: the element at (i, j, ...) is `offset + i * slopes[0] + j * slopes[1] + ...`.
/// All dims are resolved, and the slope of an axis of size 1 is 0.
struct Ramp {
  Shape shape;
  Dim offset;
  Shape slopes;
};

/// Follows Range, constants, layout nodes, Slice, Cast and arithmetic.
std::optional<Ramp> rampOf(const Value& value, const Prover& prover);

/// For the indices of a GatherND or ScatterND: one ramp for each coordinate, without the last axis.
std::optional<std::vector<Ramp>> coordinatesOf(const Value& indices, const Prover& prover);

}  // namespace onnxslim
