#pragma once

#include "transforms/quantize/choice.hpp"
#include "transforms/transform.hpp"

namespace onnxslim::quantize {

struct Plan {
  /// The weights to quantize, each with its choice.
  std::vector<std::pair<const Weight*, const Choice*>> choices;
  const Profile& target;
  /// Of the values around convolutions of integers.
  const ValueRanges& ranges;
  /// The user has set the opset, so it may not be raised.
  bool hasFixedOpset = false;
};

/// Gives the weights their chosen forms, and the model the opset that those need. It is for the clone that `toClone`
/// leads to. All that the plan points to must outlive it.
Transform assembly(Plan plan, const IdMap& toClone);

}  // namespace onnxslim::quantize
