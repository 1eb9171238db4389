#pragma once

#include "check/loss/sample_pool.hpp"
#include "transforms/quantize/choice.hpp"

namespace onnxslim::quantize {

struct Calibration {
  /// The weights that it has reached. Those in loops are never among them.
  std::unordered_set<const Weight*> reached;
  /// Of the values around convolutions of integers.
  ValueRanges ranges;
};

/// Runs the inferred model on samples from the pool, and rounds each weight again, so that its products with what it
/// really meets change least. A product of integers also gets its `Choice::input`.
/// Throws RuntimeFailure if the model cannot be run.
Calibration calibrate(Model& model, const std::vector<std::pair<const Weight*, Choice*>>& choices, Int8Style style,
                      SamplePool& samples, Watch& watch);

}  // namespace onnxslim::quantize
