#pragma once

#include "infer/axis_map.hpp"
#include "rewrite/patch.hpp"

namespace onnxslim {

/// A Reshape target, for `allowzero=0`, that turns `from` (null if unknown) into `to`, with 0 and -1 in place of as
/// many symbolic dims as can be. Nothing if a dim that may be 0 would be misread as a copy.
std::optional<Shape> leanTarget(const Shape* from, const Shape& to, const Prover& prover);

/// Adds the fewest nodes that give a value another layout.
class Relayout {
 public:
  /// Computes a Reshape target that is not constant, or gives null.
  using TargetMaker = std::function<Value*(const Shape& elements)>;

  Relayout(Patch& patch, const Prover& prover, TargetMaker makeTarget = {})
      : patch_(patch), prover_(prover), makeTarget_(std::move(makeTarget)) {}

  /// No node or one. Null if no target can be made, or if `x` is null.
  Value* reshape(Value* x, const Shape& shape) const;
  /// At most Reshape, Transpose, Reshape. Null if a target cannot be made, or if the map repeats the source.
  Value* arrange(Value* source, const AxisMap& map) const;

 private:
  Value* addOrDropOnes(Value* x, const Shape& from, const Shape& to) const;
  Value* anyReshape(Value* x, const Shape& to) const;

  Patch& patch_;
  const Prover& prover_;
  TargetMaker makeTarget_;
};

}  // namespace onnxslim
