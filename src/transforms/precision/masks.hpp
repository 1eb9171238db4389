#pragma once

#include "transforms/precision/ranges.hpp"
#include "transforms/precision/sites.hpp"

namespace onnxslim::precision {

/// What a fill becomes in fp16. Three of them add up to a finite number, and one swamps any score that is safe.
constexpr double kHalfFill = 20000;

/// Huge constants, and all that they flow into for as long as they stay huge.
struct Flood {
  /// Where a constant comes in. A ConstantOfShape has no such read, and is only among the sites.
  std::vector<Use> sources;
  std::vector<size_t> sites;
  Values carriers;
  double peak = 0;
  /// Whether it only hides scores from a softmax, so that any number that is large enough does as well.
  bool isMask = true;
};

std::vector<Flood> findFloods(const Sites& sites, const Ranges& ranges);

/// Brings a mask's fills down to `kHalfFill`. Infinities stay, since a test for NaN may rely on them.
void shrinkFills(Model& model, const Sites& sites, const Flood& mask);

/// Whether a constant is read as a bound of Clip, Min or Max that no fp16 number passes.
bool isIdleBound(const Use& use);

/// Keeps such bounds finite in fp16.
void shrinkBounds(Model& model, const Site& site);

}  // namespace onnxslim::precision
