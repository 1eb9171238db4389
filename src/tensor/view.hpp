#pragma once

#include "tensor/tensor.hpp"

namespace onnxslim {

/// Where each element of a result lies in a row-major source. Transpose, Slice, Split, Expand and Tile are all views.
struct View {
  int64_t offset = 0;
  Ints dims;
  Ints strides;

  /// The source as it is.
  static View whole(const Ints& dims);

  View permuted(const Ints& permutation) const;
  View sliced(size_t axis, int64_t start, int64_t length, int64_t step = 1) const;
  /// `target` must be a result of broadcasting `dims`.
  View broadcastTo(const Ints& target) const;
  /// Each axis becomes two, the repetition and the original; reshape the result to merge them.
  View tiled(const Ints& repeats) const;

  /// The source index of every element, in order. For small views only.
  Ints indices() const;
};

/// A recipe that reads `tensor` through `view`. The element type must fill whole bytes.
Tensor viewed(const Tensor& tensor, const View& view);

/// Whether the matrix `b` is `a` transposed, bit for bit.
bool isTransposeOf(const Tensor& a, const Tensor& b);

}  // namespace onnxslim
