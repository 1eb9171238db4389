#pragma once

#include "infer/parts.hpp"

namespace onnxslim {

/// Where each element of a tensor comes from in a row-major source, after any chain of layout operators.
/// Each axis is a list of factors, outermost first: splitting heads off [B,S,64] and moving them forward gives
/// (B) (4) (S) (16), with the strides 64*S, 16, 64 and 1.
/// An empty tensor has no elements to misplace, so the arithmetic takes every size to be positive.
class AxisMap {
 public:
  struct Factor {
    Dim size;
    /// 0 where the source is repeated.
    Dim stride;
    bool operator==(const Factor&) const = default;
  };
  /// Holds no factor of size 1, and no neighbors that could be one.
  using Factors = std::vector<Factor>;

  /// The source as it is. All shapes must be resolved.
  explicit AxisMap(const Shape& shape);

  const std::vector<Factors>& axes() const { return axes_; }
  /// Where the first element lies.
  const Dim& offset() const { return offset_; }
  Shape shape() const;
  /// The factors of all axes in a row.
  Factors flat() const;
  bool repeats() const;

  /// Nothing if an axis would cut through a factor.
  std::optional<AxisMap> reshaped(const Shape& shape) const;
  AxisMap transposed(const Ints& permutation) const;
  /// Nothing unless each axis either stays or grows from 1.
  std::optional<AxisMap> expanded(const Shape& shape) const;
  /// Nothing if the part's axis has several factors.
  std::optional<AxisMap> narrowed(const Part& part) const;
  /// The map without the innermost factor of one axis, if that only repeats the source.
  std::optional<AxisMap> withoutInnerRepeat(size_t axis) const;
  /// The map of a layout node's result, if this is the map of its first input.
  std::optional<AxisMap> after(const Node& node, const Prover& prover) const;

  bool operator==(const AxisMap&) const = default;

 private:
  std::vector<Factors> axes_;
  Dim offset_;
};

}  // namespace onnxslim
