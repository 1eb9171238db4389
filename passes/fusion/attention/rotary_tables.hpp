#pragma once

#include "rewrite/patch.hpp"

namespace onnxslim::attention {

/// What a RotaryEmbedding does to a [batch, length, heads * size], if it has one row of its tables for each token.
struct Turn {
  Value* x = nullptr;
  /// In the order [batch or 1, length, pairs], under any shape.
  Value* cosines = nullptr;
  Value* sines = nullptr;
  int64_t pairs = 0;
  int64_t heads = 0;
  bool isInterleaved = false;
  /// Whether all sequences have the same rows.
  bool isShared = false;
};

std::optional<Turn> turnGiving(const Value& rotated, const Prover& prover);

/// Tables that are one number times the cosine and the sine of `position * frequency`.
struct Waves {
  /// Integers in the order [batch, length].
  Value* positions = nullptr;
  /// float32, one for each pair.
  Tensor frequencies;
  double amplitude = 1;
};

/// Nothing unless the tables are provably of that form. Only the distance between two positions then matters.
std::optional<Waves> wavesOf(const Turn& turn, const Prover& prover);

}  // namespace onnxslim::attention
