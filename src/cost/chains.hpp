#pragma once

#include "cost/windows.hpp"

namespace onnxslim::cost {

struct ChainPlan {
  /// The traffic that it avoids, in bytes.
  double saved = 0;
  /// For each step, the number of its chain, or 0 if it runs alone.
  std::vector<uint64_t> chains;
};

/// For each capacity, the cut of the schedule into chains that saves the most traffic. Neither what a chain needs nor
/// what it saves depends on the capacity, so a larger one has all the choices of a smaller one and never saves less.
std::vector<ChainPlan> planChains(const Schedule& schedule, const std::vector<std::vector<Window>>& windows,
                                  const std::vector<uint64_t>& capacities);

}  // namespace onnxslim::cost
