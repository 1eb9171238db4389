#pragma once

#include <random>

#include "samples/input_roles.hpp"

namespace onnxslim {

struct ValuePlan {
  enum class Padding : uint8_t { None, Right, Left, Holes };

  Padding padding = Padding::None;
  bool flag = false;
  /// Counts lie from `smallestCount` to this.
  int64_t largestCount = 1;
  /// Only numbers that nearly any model takes: positive floats, ids of 0, the smallest count.
  bool onlySafeValues = false;
  int64_t smallestCount = 1;
  /// Takes the place of the first number, and of a third of the others.
  std::optional<double> notableValue;
};

/// Seeded numbers fit for the input's role. Types that hold no ordinary numbers get zero bits.
Tensor makeInput(DataType type, const Ints& dims, const InputRole& role, const ValuePlan& plan, std::mt19937& random);

}  // namespace onnxslim
