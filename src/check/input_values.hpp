#pragma once

#include <random>

#include "check/input_roles.hpp"

namespace onnxslim {

struct ValuePlan {
  enum class Padding : uint8_t { None, Right, Left, Holes };

  Padding padding = Padding::None;
  bool flag = false;
  /// Counts lie from 1 to this.
  int64_t largestCount = 1;
  /// Only numbers that nearly any model takes: positive floats, ids of 0, counts of 1.
  bool onlySafeValues = false;
};

/// Seeded numbers fit for the input's role. Types that hold no ordinary numbers get zero bits.
Tensor makeInput(DataType type, const Ints& dims, const InputRole& role, const ValuePlan& plan, std::mt19937& random);

}  // namespace onnxslim
