#pragma once

#include "cost/schedule.hpp"

namespace onnxslim::cost {

/// How much of an operand a step needs at a time when it runs in tiles, in bytes.
struct Window {
  /// The piece in which the operand arrives.
  double tile = 0;
  /// What must have arrived before the step can go on: one tile or more.
  double needed = 0;
};

/// For each step, a window for each of its reads. The schedule's sizes must be numbers.
std::vector<std::vector<Window>> windowsOf(const Schedule& schedule, Sizes& sizes);

}  // namespace onnxslim::cost
