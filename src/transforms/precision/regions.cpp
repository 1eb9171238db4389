#include "transforms/precision/regions.hpp"

#include <algorithm>

#include "support/min_cut.hpp"

namespace onnxslim::precision {

std::vector<bool> chooseRegions(const Sites& sites, const std::function<bool(const Site&)>& insists) {
  constexpr int64_t kOneCast = 1;
  constexpr int64_t kInsistence = int64_t{1} << 24;
  MinCut cut(sites.all().size());
  const size_t stays = cut.source();
  const size_t changes = cut.sink();
  for (size_t i = 0; i < sites.all().size(); ++i) {
    if (!sites.all()[i].obstacle.empty()) {
      cut.tie({i, stays}, MinCut::kUnbreakable);
    } else if (insists(sites.all()[i])) {
      cut.tie({i, changes}, kInsistence);
    }
  }
  for (const Value* value : sites.values()) {
    std::vector<size_t> ends{sites.ofResult(*value)};
    for (const Use& use : value->uses()) ends.push_back(sites.ofRead(use));
    std::erase(ends, Sites::kEither);
    std::ranges::replace(ends, Sites::kFixed, stays);
    if (ends.size() > 1) cut.tie(ends, value->fact.isTensor() ? kOneCast : MinCut::kUnbreakable);
  }
  std::vector<bool> side = cut.sourceSide();
  side.flip();
  return side;
}

}  // namespace onnxslim::precision
