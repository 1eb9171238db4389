#include "transforms/lossy/budget.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <ranges>

namespace onnxslim {
namespace {

struct Widening {
  size_t layer;
  uint64_t cost;
  double gain;
};

/// Takes each step that `accepts`. A layer whose step is refused gets no later one.
std::vector<size_t> widenGreedily(const std::vector<std::vector<Width>>& widths,
                                  const std::function<bool(const Widening&)>& accepts) {
  std::vector<size_t> chosen(widths.size());
  const auto nextOf = [&](size_t layer) {
    const Width& now = widths[layer][chosen[layer]];
    const Width& next = widths[layer][chosen[layer] + 1];
    return Widening{layer, std::max(next.bytes, now.bytes + 1) - now.bytes, now.loss - next.loss};
  };
  std::priority_queue<std::pair<double, size_t>> offers;
  const auto offerNext = [&](size_t layer) {
    if (chosen[layer] + 1 >= widths[layer].size()) return;
    const Widening step = nextOf(layer);
    offers.emplace(step.gain / static_cast<double>(step.cost), layer);
  };
  for (size_t layer = 0; layer < widths.size(); ++layer) offerNext(layer);
  while (!offers.empty()) {
    const size_t layer = offers.top().second;
    offers.pop();
    if (!accepts(nextOf(layer))) continue;
    ++chosen[layer];
    offerNext(layer);
  }
  return chosen;
}

}  // namespace

std::vector<size_t> spendBytes(const std::vector<std::vector<Width>>& widths, uint64_t spareBytes) {
  return widenGreedily(widths, [&](const Widening& step) {
    if (step.cost > spareBytes) return false;
    spareBytes -= step.cost;
    return true;
  });
}

std::vector<size_t> removeLoss(const std::vector<std::vector<Width>>& widths, double mostLoss) {
  double excess = -mostLoss;
  for (const std::vector<Width>& layer : widths) excess += layer.empty() ? 0 : layer.front().loss;
  std::vector<Widening> steps;
  std::vector<size_t> chosen = widenGreedily(widths, [&](const Widening& step) {
    if (excess <= 0) return false;
    excess -= steps.emplace_back(step).gain;
    return true;
  });
  // A large last step may have made small earlier ones needless.
  std::vector<bool> isSettled(widths.size());
  for (const Widening& step : std::views::reverse(steps)) {
    if (isSettled[step.layer] || excess + step.gain > 0) {
      isSettled[step.layer] = true;
    } else {
      excess += step.gain;
      --chosen[step.layer];
    }
  }
  return chosen;
}

}  // namespace onnxslim
