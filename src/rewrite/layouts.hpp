#pragma once

#include "infer/axis_map.hpp"

namespace onnxslim {

/// A value as a layout of an earlier one, times a number.
struct Layout {
  Value* source;
  AxisMap map;
  double factor = 1;
  /// The nodes between the two.
  size_t steps = 0;
  /// Whether each value between the two has a single reader.
  bool isPrivate = true;
};

/// What a chain may hold beside layout nodes.
enum class Through : uint8_t { Nothing, Scales, Parts, Tiles };

/// The value as a layout of itself, then of each value further up its chain, as far as maps exist.
std::vector<Layout> layoutsOf(Value* value, const Prover& prover, Through through = Through::Nothing);

}  // namespace onnxslim
