#include "check/difference.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace onnxslim {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Difference unlike(std::string complaint) { return {kInfinity, kInfinity, 0, std::move(complaint), kInfinity, 0}; }

/// Fill values of masks would hide any error in the other numbers, so the mean omits numbers far above the median.
double meanMagnitude(const std::vector<double>& numbers) {
  constexpr double kOutlierRatio = 1e3;
  std::vector<double> sizes;
  for (const double number : numbers) {
    if (number != 0 && std::abs(number) < kSmallestFill) sizes.push_back(std::abs(number));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  const double ceiling = *middle * kOutlierRatio;
  double sum = 0;
  for (const double size : sizes) sum += std::min(size, ceiling);
  return sum / static_cast<double>(sizes.size());
}

/// A fill value is large and negative in both tensors, though another precision may give it another size.
void compareAsVectors(const std::vector<double>& wanted, const std::vector<double>& got, Difference& difference) {
  double product = 0;
  double wantedSquares = 0;
  double gotSquares = 0;
  double errorSquares = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!std::isfinite(wanted[i]) || std::max(wanted[i], got[i]) <= -kSmallestFill) continue;
    product += wanted[i] * got[i];
    wantedSquares += wanted[i] * wanted[i];
    gotSquares += got[i] * got[i];
    errorSquares += (wanted[i] - got[i]) * (wanted[i] - got[i]);
  }
  if (errorSquares == 0) return;
  const double lengths = std::sqrt(wantedSquares) * std::sqrt(gotSquares);
  difference.cosine = lengths > 0 && std::isfinite(lengths) ? std::clamp(product / lengths, -1.0, 1.0) : 0;
  difference.overall = wantedSquares > 0 && std::isfinite(wantedSquares) ? std::sqrt(errorSquares / wantedSquares) : 1;
}

Difference differenceOfNumbers(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance) {
  const std::vector<double> wanted = expected.numbers();
  const std::vector<double> got = actual.numbers();
  const double mean = meanMagnitude(wanted);
  Difference difference;
  double worst = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(wanted[i])) ++difference.compared;
    if (wanted[i] == got[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
    if (!std::isfinite(wanted[i]) || !std::isfinite(got[i])) {
      return unlike(fmt::format("has {:.7g} in place of {:.7g}", got[i], wanted[i]));
    }
    const double error = std::abs(wanted[i] - got[i]);
    const double scale = std::max(std::abs(wanted[i]), mean);
    difference.absolute = std::max(difference.absolute, error);
    difference.relative = std::max(difference.relative, scale > 0 ? error / scale : 1);
    if (error <= tolerance.absolute + tolerance.relative * scale || error <= worst) continue;
    worst = error;
    difference.complaint = fmt::format("has {:.9g} in place of {:.9g}", got[i], wanted[i]);
  }
  if (difference.absolute > 0) compareAsVectors(wanted, got, difference);
  return difference;
}

Difference differenceOfTensors(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance) {
  if (expected.type() != actual.type()) {
    return unlike(fmt::format("has type {} in place of {}", nameOf(actual.type()), nameOf(expected.type())));
  }
  if (expected.dims() != actual.dims()) {
    return unlike(fmt::format("has shape {} in place of {}", actual.dims(), expected.dims()));
  }
  if (isFloat(expected.type())) return differenceOfNumbers(expected, actual, tolerance);
  if (identical(expected, actual)) return {.compared = static_cast<uint64_t>(expected.count())};
  if (!expected.isNumeric()) return unlike("has other elements");
  Difference difference = differenceOfNumbers(expected, actual, {});
  // Doubles cannot tell large integers apart.
  return difference.complaint.empty() ? unlike("has other elements") : difference;
}

}  // namespace

Tolerance defaultTolerance(DataType narrowest) {
  if (narrowest == DataType::Bfloat16) return {5e-2, 1e-3};
  return narrowest == DataType::Float16 ? Tolerance{1e-2, 1e-4} : Tolerance{5e-4, 1e-6};
}

void Difference::add(const Difference& other) {
  absolute = std::max(absolute, other.absolute);
  relative = std::max(relative, other.relative);
  overall = std::max(overall, other.overall);
  cosine = std::min(cosine, other.cosine);
  compared += other.compared;
  if (complaint.empty()) complaint = other.complaint;
}

Difference differenceOf(std::span<const Tensor> expected, std::span<const Tensor> actual, const Tolerance& tolerance) {
  if (expected.size() != actual.size()) {
    return unlike(fmt::format("has {} items in place of {}", actual.size(), expected.size()));
  }
  Difference difference;
  for (size_t i = 0; i < expected.size(); ++i) difference.add(differenceOfTensors(expected[i], actual[i], tolerance));
  return difference;
}

}  // namespace onnxslim
