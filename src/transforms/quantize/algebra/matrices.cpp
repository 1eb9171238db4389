#include "transforms/quantize/algebra/matrices.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "transforms/quantize/parallel.hpp"

namespace onnxslim::quantize {
namespace {

using EightLanes [[gnu::vector_size(32)]] = float;
using SixteenLanes [[gnu::vector_size(64)]] = float;
constexpr int64_t kPanelWidth = 16;
constexpr int64_t kTileHeight = 6;  // its sums then fill 12 of AVX2's 16 registers

using Panel = Eigen::Matrix<float, Eigen::Dynamic, kPanelWidth, Eigen::RowMajor>;
using Tile = Eigen::Matrix<float, kTileHeight, kPanelWidth, Eigen::RowMajor>;

template <typename Lanes>
void multiplyTile(const float* const* rows, const float* panel, int64_t depth, float* tile) {
  constexpr size_t kVectors = kPanelWidth * sizeof(float) / sizeof(Lanes);
  Lanes sums[kTileHeight][kVectors] = {};
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 2
    for (size_t part = 0; part < kVectors; ++part, panel += kPanelWidth / kVectors) {
      Lanes factors;
      std::memcpy(&factors, panel, sizeof factors);
#pragma GCC unroll 6
      for (int64_t row = 0; row < kTileHeight; ++row) sums[row][part] += rows[row][k] * factors;
    }
  }
  std::memcpy(tile, &sums, sizeof sums);
}

Bytes encoded(const Matrix& matrix, DataType type) {
  Bytes bytes(matrix.size() * bytesOf(type));
  if (type == DataType::Float) {
    std::memcpy(bytes.data(), matrix.data(), bytes.size());
  } else if (type == DataType::Int8) {
    Eigen::Map<Eigen::Array<int8_t, 1, Eigen::Dynamic>>(reinterpret_cast<int8_t*>(bytes.data()), matrix.size()) =
        Eigen::Map<const Row>(matrix.data(), matrix.size()).cast<int8_t>();
  } else {
    encodeNumbers(type, std::vector<double>(matrix.data(), matrix.data() + matrix.size()), bytes);
  }
  return bytes;
}

}  // namespace

Matrix readPart(const Tensor& matrix, int64_t top, int64_t height, int64_t left, int64_t width) {
  Matrix part(height, width);
  const bool isWhole = width == matrix.dims()[1];
  inParallel(height, ceilDivide(kNumbersPerTask, std::max<int64_t>(width, 1)), [&](int64_t first, int64_t end) {
    const int64_t rowsAtOnce = isWhole ? end - first : 1;
    for (int64_t row = first; row < end; row += rowsAtOnce)
      readFloats(matrix, (top + row) * matrix.dims()[1] + left, std::span(part.row(row).data(), rowsAtOnce * width));
  });
  return part;
}

Matrix readWhole(const Tensor& matrix) { return readPart(matrix, 0, matrix.dims()[0], 0, matrix.dims()[1]); }

Tensor tensorOf(const Matrix& matrix, DataType type) {
  return spilled({type, {matrix.rows(), matrix.cols()}, ownBytes(encoded(matrix, type))});
}

Matrix readChannels(const Weight& weight, int64_t first, int64_t count) {
  if (weight.depthAxis == 0) return readPart(weight.matrix, 0, weight.depth(), first, count);
  return readPart(weight.matrix, first, count, 0, weight.depth()).transpose();
}

void writeChannels(const Matrix& columns, const Weight& weight, int64_t first, DataType type, Spill& spill) {
  const size_t size = bytesOf(type);
  if (weight.depthAxis == 1) return spill.write(first * columns.rows() * size, encoded(columns.transpose(), type));
  const Bytes bytes = encoded(columns, type);
  if (columns.cols() == weight.channels()) return spill.write(0, bytes);
  const size_t run = columns.cols() * size;
  for (int64_t row = 0; row < columns.rows(); ++row)
    spill.write((row * weight.channels() + first) * size, std::span(bytes).subspan(row * run, run));
}

void addProduct(const Eigen::Ref<const Matrix>& a, const Eigen::Ref<const Matrix>& b, Eigen::Ref<Matrix> sums) {
  if (b.rows() == 0) return;
  Panel panel = Panel::Zero(b.rows(), kPanelWidth);
  Tile tile;
  for (int64_t left = 0; left < b.cols(); left += kPanelWidth) {
    const int64_t width = std::min<int64_t>(kPanelWidth, b.cols() - left);
    panel.leftCols(width) = b.middleCols(left, width);
    for (int64_t top = 0; top < a.rows(); top += kTileHeight) {
      const int64_t height = std::min<int64_t>(kTileHeight, a.rows() - top);
      std::array<const float*, kTileHeight> rows{};
      for (int64_t row = 0; row < kTileHeight; ++row) rows.at(row) = a.row(top + std::min(row, height - 1)).data();
      vectorizedWidely<multiplyTile<EightLanes>, multiplyTile<SixteenLanes>>(rows.data(), panel.data(), b.rows(),
                                                                             tile.data());
      sums.block(top, left, height, width) += tile.topLeftCorner(height, width);
    }
  }
}

bool factorizeCholesky(Matrix& matrix) {
  constexpr int64_t kBandHeight = 48;
  constexpr int64_t kColumnsPerTask = 256;
  for (int64_t top = 0; top < matrix.rows(); top += kBandHeight) {
    const int64_t height = std::min<int64_t>(kBandHeight, matrix.rows() - top);
    const Matrix above = -matrix.block(0, top, top, height).transpose();
    inParallel(matrix.cols() - top, kColumnsPerTask, [&](int64_t first, int64_t end) {
      addProduct(above, matrix.block(0, top + first, top, end - first),
                 matrix.block(top, top + first, height, end - first));
    });
    for (int64_t row = top; row < top + height; ++row) {
      const int64_t length = matrix.cols() - row;
      for (int64_t done = top; done < row; ++done)
        matrix.row(row).tail(length) -= matrix(done, row) * matrix.row(done).tail(length);
      if (!(matrix(row, row) > 0)) return false;
      matrix.row(row).tail(length) /= std::sqrt(matrix(row, row));
      matrix.row(row).head(row).setZero();
    }
  }
  return matrix.allFinite();
}

}  // namespace onnxslim::quantize
