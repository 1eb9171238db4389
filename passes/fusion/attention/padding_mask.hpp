#pragma once

#include "rewrite/patch.hpp"

namespace onnxslim::attention {

/// An addend to the scores that is 0 for some keys of each sequence and one negative number for the others.
struct PaddingMask {
  /// The flags that choose between the two, then each value that they come from. The last has as many elements as
  /// `shape`, in the same order.
  Values chain;
  /// [batch or 1, keys or 1].
  Shape shape;
  bool keepsWhereTrue = true;
  double fill = 0;
  /// Whether a negative flag makes the original's addend infinite, so that no result is owed for one.
  bool overflowsOnNegative = false;
};

/// Nothing unless booleans choose between those two numbers, or the addend is `(1 - mask) * fill` for an input of
/// integers, which `maskIndexOf` then limits to 0 and 1.
std::optional<PaddingMask> asPaddingMask(Value* addend, const Prover& prover);

/// The mask as int32 [batch, length] for self-attention over `x`, with 1 for a key that is kept. Null if those dims
/// cannot be computed.
Value* maskIndexOf(const PaddingMask& mask, Value* x, Patch& patch);

}  // namespace onnxslim::attention
