#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim::rotary {

/// Pairs of elements at the start of each head are turned by an angle that depends on the token.
struct Rotation {
  /// [batch, heads, length, size] or [batch, length, heads, size].
  Value* x = nullptr;
  bool isLengthFirst = false;
  /// One number for each pair, in the order [batch or 1, length, pairs].
  Value* cosines = nullptr;
  Value* sines = nullptr;
  Dim tableBatch;
  /// Whether a pair is two neighbors, and not one element of each half of what is turned.
  bool isInterleaved = false;
};

/// Adds the rotary operator that the target has, and gives its result in the shape of `x`. Null if it cannot.
Value* addRotation(const Rotation& rotation, Patch& patch);

}  // namespace onnxslim::rotary
