#include "transforms/precision/widen.hpp"

#include <deque>
#include <set>
#include <span>

namespace onnxslim::precision {

/// Starts from all in fp32 and gives back ever smaller stretches, so the answer has passed wherever the search stops.
std::vector<uint32_t> widenUntilPassing(const std::vector<uint32_t>& nodes,
                                        const std::function<bool(const std::vector<uint32_t>& kept)>& passes) {
  constexpr int kMostTrials = 48;
  std::vector<uint32_t> kept = nodes;
  std::deque<std::span<const uint32_t>> stretches;
  const auto halve = [&](std::span<const uint32_t> stretch) {
    if (stretch.size() < 2) return;
    stretches.push_back(stretch.first(stretch.size() / 2));
    stretches.push_back(stretch.subspan(stretch.size() / 2));
  };
  halve(nodes);
  for (int trial = 0; trial < kMostTrials && !stretches.empty(); ++trial) {
    const std::span<const uint32_t> stretch = stretches.front();
    stretches.pop_front();
    const std::set<uint32_t> released(stretch.begin(), stretch.end());
    std::vector<uint32_t> fewer = kept;
    std::erase_if(fewer, [&](uint32_t node) { return released.contains(node); });
    if (!fewer.empty() && passes(fewer)) {
      kept = std::move(fewer);
    } else {
      halve(stretch);
    }
  }
  return kept;
}

}  // namespace onnxslim::precision
