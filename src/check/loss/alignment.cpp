#include "check/loss/alignment.hpp"

#include <algorithm>
#include <cmath>

namespace onnxslim {

std::optional<Tensor> nearestRows(const Tensor& expected, const Tensor& actual) {
  constexpr double kMostSteps = 1 << 28;
  if (expected.rank() < 2 || actual.rank() != expected.rank() || expected.count() == 0 || actual.count() == 0)
    return std::nullopt;
  const int64_t width = expected.dims().back();
  const int64_t rows = actual.count() / actual.dims().back();
  if (actual.dims().back() != width || static_cast<double>(expected.count()) * static_cast<double>(rows) > kMostSteps)
    return std::nullopt;
  const std::vector<double> wanted = expected.numbers();
  const std::vector<double> got = actual.numbers();
  const auto isNan = [](double number) { return std::isnan(number); };
  if (std::ranges::any_of(got, isNan)) return std::nullopt;  // such a row would never be the nearest
  std::vector<double> matched;
  for (int64_t start = 0; start < expected.count(); start += width) {
    std::pair<double, int64_t> nearest{HUGE_VAL, 0};
    for (int64_t other = 0; other < actual.count(); other += width) {
      double distance = 0;
      for (int64_t i = 0; i < width && distance < nearest.first; ++i)
        distance += (wanted[start + i] - got[other + i]) * (wanted[start + i] - got[other + i]);
      if (distance < nearest.first) nearest = {distance, other};
    }
    matched.insert(matched.end(), got.begin() + nearest.second, got.begin() + nearest.second + width);
  }
  return Tensor::ofNumbers(actual.type(), expected.dims(), matched);
}

Tensor quantilesOf(const Tensor& tensor) {
  constexpr size_t kCount = 256;
  std::vector<double> numbers = tensor.numbers();
  std::ranges::sort(numbers, [](double a, double b) { return std::isnan(b) ? !std::isnan(a) : a < b; });
  std::vector<double> quantiles;
  for (size_t i = 0; i < kCount; ++i) quantiles.push_back(numbers[i * (numbers.size() - 1) / (kCount - 1)]);
  return Tensor::ofNumbers(tensor.type(), {kCount}, quantiles);
}

}  // namespace onnxslim
