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

struct CalibrationSettings {
  const Profile& target;
  SamplePool& samples;
  /// It takes many samples, and not just a few.
  bool isThorough = false;
  Watch& watch;
};

/// Runs the inferred model, and rounds each weight again, so that its products with what it really meets change least.
/// A weight may get a smoothing, and a layer of integers its `Choice::input`.
/// Throws RuntimeFailure if the model cannot be run.
Calibration calibrate(Model& model, const std::vector<std::pair<Weight*, Choice*>>& choices,
                      const CalibrationSettings& settings);

}  // namespace onnxslim::quantize
