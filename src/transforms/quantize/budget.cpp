#include "transforms/quantize/budget.hpp"

#include <queue>

namespace onnxslim::quantize {

std::vector<size_t> spendBytes(const std::vector<std::vector<Width>>& widths, uint64_t spareBytes) {
  std::vector<size_t> chosen(widths.size());
  const auto costOfNext = [&](size_t weight) {
    return widths[weight][chosen[weight] + 1].bytes - widths[weight][chosen[weight]].bytes;
  };
  std::priority_queue<std::pair<double, size_t>> offers;
  const auto offerNext = [&](size_t weight) {
    if (chosen[weight] + 1 >= widths[weight].size()) return;
    const double gain = widths[weight][chosen[weight]].loss - widths[weight][chosen[weight] + 1].loss;
    offers.emplace(gain / static_cast<double>(costOfNext(weight)), weight);
  };
  for (size_t weight = 0; weight < widths.size(); ++weight) offerNext(weight);
  while (!offers.empty()) {
    const size_t weight = offers.top().second;
    offers.pop();
    if (costOfNext(weight) > spareBytes) continue;
    spareBytes -= costOfNext(weight);
    ++chosen[weight];
    offerNext(weight);
  }
  return chosen;
}

}  // namespace onnxslim::quantize
