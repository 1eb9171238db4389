#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace onnxslim {

using Ints = std::vector<int64_t>;

inline std::optional<int64_t> checkedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::nullopt : std::optional(sum);
}

inline std::optional<int64_t> checkedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::nullopt : std::optional(product);
}

/// Rounds towards minus infinity; `b` must be positive.
inline int64_t floorDivide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// Rounds towards plus infinity; `b` must be positive.
inline int64_t ceilDivide(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

/// The product of `dims`. Nothing if one is negative, or if any stride of such a tensor would be absurdly large.
inline std::optional<int64_t> elementCount(std::span<const int64_t> dims) {
  constexpr int64_t kMostElements = int64_t{1} << 55;  // leaves room to count the bits of the widest type
  int64_t nonZero = 1;
  bool empty = false;
  for (const int64_t dim : dims) {
    const auto product = checkedMul(nonZero, dim == 0 ? 1 : dim);
    if (dim < 0 || !product || *product > kMostElements) return std::nullopt;
    nonZero = *product;
    empty |= dim == 0;
  }
  return empty ? 0 : nonZero;
}

/// Turns an axis that may count from the end into an index, or nothing if it is out of range.
inline std::optional<size_t> normalizeAxis(int64_t axis, size_t rank) {
  const auto signedRank = static_cast<int64_t>(rank);
  if (axis < -signedRank || axis >= signedRank) return std::nullopt;
  return static_cast<size_t>(axis < 0 ? axis + signedRank : axis);
}

inline uint64_t mixHash(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (seed ^ (value + 0x9E3779B97F4A7C15ULL)) * 0xBF58476D1CE4E5B9ULL;
  return mixed ^ (mixed >> 31U);
}

}  // namespace onnxslim
