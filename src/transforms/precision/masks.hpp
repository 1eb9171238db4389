#pragma once

#include "transforms/precision/ranges.hpp"
#include "transforms/precision/sites.hpp"

namespace onnxslim::precision {

/// A fill is the huge number with which a mask hides a score. This is its size in fp16: the sum of three is still
/// finite, and one is far larger than any score that may be fp16.
constexpr double kHalfFill = 20000;

/// Huge constants, and all that they flow into for as long as they stay huge.
struct HugeFlow {
  /// Where a constant comes in. A ConstantOfShape has no such read, and is only among the sites.
  std::vector<Use> sources;
  std::vector<size_t> sites;
  Values carriers;
  double peak = 0;
  /// Whether it only hides scores from a softmax, so that any number that is large enough does as well.
  bool isMask = true;
};

std::vector<HugeFlow> findHugeFlows(const Sites& sites, const Ranges& ranges);

/// Brings a mask's fills down to `kHalfFill`. Infinities stay, since a test for NaN may rely on them.
void shrinkFills(Model& model, const Sites& sites, const HugeFlow& mask);

/// Whether a constant is read as a bound of Clip, Min or Max that no fp16 number passes.
bool isBoundBeyondHalf(const Use& use);

/// Keeps such bounds finite in fp16.
void shrinkBounds(Model& model, const Site& site);

}  // namespace onnxslim::precision
