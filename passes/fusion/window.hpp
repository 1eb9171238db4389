#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// How a convolution or a pool moves over the spatial axes.
struct SlidingWindow {
  /// 0 for a size that is not known.
  Ints kernel;
  Ints strides;
  Ints dilations;
  /// All beginnings, then all ends.
  Ints pads;

  /// Nothing if the input's rank is not known, or if the padding depends on its size.
  static std::optional<SlidingWindow> of(const Node& node);

  int64_t extent(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool isPadded() const { return pads != Ints(pads.size()); }
};

}  // namespace onnxslim
