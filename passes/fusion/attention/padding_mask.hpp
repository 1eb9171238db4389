#pragma once

#include "rewrite/patch.hpp"

namespace onnxslim::attention {

/// An addend to the scores that is 0 for some keys of each sequence and one negative number for the others.
struct PaddingMask {
  /// The boolean that chooses between the two, then each value that it comes from. The last has as many elements as
  /// `shape`, in the same order.
  Values chain;
  /// [batch or 1, keys or 1].
  Shape shape;
  bool keepsWhereTrue = true;
  double fill = 0;
};

/// Nothing unless the addend can hold only those two numbers. `(1 - mask) * fill` does not qualify with a mask of
/// integers or floats, since a 2 in that mask raises a score.
std::optional<PaddingMask> asPaddingMask(Value* addend, const Prover& prover);

/// The mask as int32 [batch, length] for self-attention over `x`, with 1 for a key that is kept. Null if those dims
/// cannot be computed.
Value* maskIndexOf(const PaddingMask& mask, Value* x, Patch& patch);

}  // namespace onnxslim::attention
