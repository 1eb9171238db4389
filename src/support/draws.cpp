#include "support/draws.hpp"

#include <utility>

namespace onnxslim {

int64_t drawInteger(int64_t low, int64_t high, std::mt19937& random) {
  const uint64_t choices = static_cast<uint64_t>(high - low) + 1;
  return low + static_cast<int64_t>((choices * random()) >> 32U);
}

double drawFraction(std::mt19937& random) { return static_cast<double>(random()) * 0x1p-32; }

// Twelve fractions add up to a variance of 1. That needs no logarithm, whose last bit differs between platforms.
double drawNormal(std::mt19937& random) {
  double sum = -6;
  for (int i = 0; i < 12; ++i) sum += drawFraction(random);
  return sum;
}

void shuffleNumbers(std::span<double> numbers, std::mt19937& random) {
  for (int64_t last = std::ssize(numbers) - 1; last > 0; --last)
    std::swap(numbers[static_cast<size_t>(last)], numbers[static_cast<size_t>(drawInteger(0, last, random))]);
}

}  // namespace onnxslim
