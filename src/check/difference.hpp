#pragma once

#include <string>

#include "tensor/tensor.hpp"

namespace onnxslim {

/// A number passes if its error is at most `absolute + relative * scale`. The scale is the expected number's magnitude,
/// or the mean magnitude in its tensor if that is larger, since a sum that cancels keeps its terms' rounding errors.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// For results that are computed in this float type.
Tolerance defaultTolerance(DataType narrowest);

/// For an fp16 model against an fp32 one, where every node adds its rounding.
constexpr Tolerance kAcrossPrecisions{5e-2, 1e-3};

/// Masks fill with numbers of this size or more.
constexpr double kSmallestFill = 9e3;

struct Difference {
  /// The largest errors; the relative one is over the scale. Infinite if types, shapes or NaNs differ.
  double absolute = 0;
  double relative = 0;
  /// How many expected elements were neither NaN nor infinite.
  uint64_t compared = 0;
  /// Empty if all is within the tolerance, else what is not, as in "is off by 0.5".
  std::string complaint;
  /// These two take a tensor as one vector, without the fill values of masks, and give the worst tensor's figure.
  /// `overall` is the length of the error over that of the expected vector.
  double overall = 0;
  double cosine = 1;

  /// Of several complaints, the first is kept.
  void add(const Difference& other);
};

/// Types and shapes must be equal, and so must all but finite floats. A list is a sequence's items, or one tensor.
Difference differenceOf(std::span<const Tensor> expected, std::span<const Tensor> actual, const Tolerance& tolerance);

}  // namespace onnxslim
