#pragma once

#include <Eigen/Core>

#include "tensor/tensor.hpp"

namespace onnxslim::quantize {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;

/// A part of a float matrix.
inline Matrix readPart(const Tensor& matrix, int64_t top, int64_t height, int64_t left, int64_t width) {
  const size_t size = bytesOf(matrix.type());
  Matrix part(height, width);
  const bool isWhole = width == matrix.dims()[1];
  const int64_t run = isWhole ? height * width : width;
  Bytes bytes(run * size);
  for (int64_t row = 0; row < (isWhole ? 1 : height); ++row) {
    matrix.source()->read(((top + row) * matrix.dims()[1] + left) * size, bytes);
    decodeFloats(matrix.type(), bytes, std::span(part.row(row).data(), run));
  }
  return part;
}

}  // namespace onnxslim::quantize
