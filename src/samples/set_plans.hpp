#pragma once

#include "samples/input_shapes.hpp"
#include "samples/input_values.hpp"

// Which input sets the check wants, and what it tries where a model refuses one.
namespace onnxslim {

struct SetPlan {
  SizePlan sizes;
  ValuePlan::Padding padding = ValuePlan::Padding::None;
  /// Each boolean input takes the next of these bits, which repeat.
  unsigned flags = 0;
  /// Picks one of its notable values for each input that has some. Without it, no input gets one.
  std::optional<size_t> combination;
  bool onlySafeValues = false;
};

/// Five sets, or up to 16 to give the inputs their notable values. They include a prompt with an empty cache, and a
/// single token with a filled cache.
std::vector<SetPlan> wantedSets(const std::vector<InputRole>& roles);

/// The notable value of each input in this combination, or nothing for an ordinary value.
std::vector<std::optional<double>> notableValuesIn(size_t combination, const std::vector<InputRole>& roles);

/// The wanted sizes, and then simpler or more common ones. Unless `longSignalsFirst`, a signal is first tried as short
/// as any other sequence.
std::vector<SizePlan> sizesToTry(const SizePlan& wanted, std::optional<int64_t> likelyImage, bool longSignalsFirst);

}  // namespace onnxslim
