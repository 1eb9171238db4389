#pragma once

#include <algorithm>

#include "rewrite/builder.hpp"
#include "transforms/opset/conversion.hpp"

namespace onnxslim {

constexpr const char* kHasNoSpelling = "no simpler operators are known to do its work";

/// Adds the nodes that do the work of one node, which must be of `kOpset` or a newer one. They are written for that
/// opset too, and the Translator fits them to the model's. Whatever cannot be done throws Unconvertible.
class Decomposer final : public Builder {
 public:
  static constexpr int kOpset = 18;

  using Builder::Builder;

  int opset() const override { return std::max(kOpset, model().opset()); }
  /// Throws if the node leaves it out.
  Value* input(size_t index = 0) const;
  /// These two throw if it is not known.
  static const Shape& shapeOf(const Value* value);
  static int64_t fixedSizeOf(const Value* value, size_t axis);
  /// The first input's axes from `first` on, which may count from the end.
  Ints axesFrom(int64_t first) const;

  /// A scalar in the type of `like`.
  Value* number(double number, const Value* like);
  Value* cast(Value* value, DataType type);
  /// As float32, unless it is float64.
  Value* widen(Value* value);
  Value* reshape(Value* value, const Shape& shape);
  /// The size of one axis, as an int64 scalar.
  Value* sizeOf(Value* value, int64_t axis);
  /// The int64 numbers from 0 up to that size.
  Value* positionsAlong(Value* value, int64_t axis);
};

}  // namespace onnxslim
