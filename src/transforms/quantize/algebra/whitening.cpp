#include "transforms/quantize/algebra/whitening.hpp"

#include <algorithm>
#include <bit>

#include "platform/parallel.hpp"
#include "transforms/quantize/algebra/matrices.hpp"

namespace onnxslim::quantize {
namespace {

constexpr int64_t kChannelsAtOnce = 256;

struct Spread {
  Eigen::VectorXf mean;
  /// The upper triangle of the sums of products about the mean.
  Matrix sums;
};

/// Of evenly spaced runs of channels. The change of basis is exact whatever they show.
Spread spreadOf(const Weight& weight) {
  constexpr int64_t kChannelsPerDepth = 12;
  constexpr int64_t kRowsPerTask = 48;
  const int64_t depth = weight.depth();
  const int64_t length = std::min(kChannelsAtOnce / 2, depth);
  const int64_t runs = ceilDivide(kChannelsPerDepth * depth, length);
  const auto runAt = [&](int64_t run) {
    return readChannels(weight, run * (weight.channels() - length) / runs, length);
  };
  Spread spread{Eigen::VectorXf::Zero(depth), Matrix::Zero(depth, depth)};
  for (int64_t run = 0; run < runs; ++run) {
    const Matrix channels = runAt(run);
    for (const auto& channel : channels.colwise()) spread.mean += channel / static_cast<float>(runs * length);
  }
  for (int64_t run = 0; run < runs; ++run) {
    const Matrix columns = runAt(run).colwise() - spread.mean;
    const Matrix rows = columns.transpose();
    inParallel(depth, kRowsPerTask, [&](int64_t top, int64_t bottom) {
      addProduct(columns.middleRows(top, bottom - top), rows.rightCols(depth - top),
                 spread.sums.block(top, top, bottom - top, depth - top));
    });
  }
  return spread;
}

/// Orthogonal and symmetric. The size must be a power of 2.
Matrix hadamard(int64_t size) {
  return Matrix::NullaryExpr(size, size, [size](Eigen::Index row, Eigen::Index column) {
    const bool isOdd = std::popcount(static_cast<uint64_t>(row) & static_cast<uint64_t>(column)) % 2 != 0;
    return (isOdd ? -1.0F : 1.0F) / std::sqrt(static_cast<float>(size));
  });
}

}  // namespace

// With R' R for the spread and H for Hadamard blocks, a channel c becomes H R'^-1 (c - mean), and the axes are H R.
void whiten(Weight& weight) {
  constexpr float kDamping = 0.02F;
  constexpr uint64_t kLargestBlock = 64;
  const int64_t depth = weight.depth();
  const Spread spread = spreadOf(weight);
  float usual = 0;
  for (const float energy : spread.sums.diagonal()) usual += energy / static_cast<float>(depth);
  if (!std::isnormal(usual)) return;
  Matrix factors(depth, 2 * depth);
  factors << spread.sums / usual + kDamping * Matrix::Identity(depth, depth), Matrix::Identity(depth, depth);
  if (!factorizeCholesky(factors)) return;
  const int64_t block =
      int64_t{1} << static_cast<unsigned>(std::countr_zero(static_cast<uint64_t>(depth) | kLargestBlock));
  Matrix turned = Matrix::Zero(depth, 2 * depth);
  for (int64_t top = 0; top < depth; top += block)
    addProduct(hadamard(block), factors.middleRows(top, block), turned.middleRows(top, block));

  const DataType type = weight.matrix.type();
  Spill spill(weight.matrix.byteSize());
  inParallel(weight.channels(), kChannelsAtOnce, [&](int64_t first, int64_t end) {
    constexpr int64_t kBandHeight = 3 * kLargestBlock;  // to the right of each band, there are only zeros
    const Matrix centered = readChannels(weight, first, end - first).colwise() - spread.mean;
    Matrix white = Matrix::Zero(depth, end - first);
    for (int64_t top = 0; top < depth; top += kBandHeight) {
      const int64_t bottom = std::min(top + kBandHeight, depth);
      addProduct(turned.block(top, depth, bottom - top, bottom), centered.topRows(bottom),
                 white.middleRows(top, bottom - top));
    }
    writeChannels(white, weight, first, type, spill);
  });
  weight.matrix = {type, weight.matrix.dims(), std::move(spill).finish()};
  weight.basis = {tensorOf(turned.leftCols(depth), type), tensorOf(spread.mean.transpose(), type).reshaped({depth})};
}

Tensor inBasis(const Tensor& rows, const Basis& basis) {
  Matrix result = Matrix::Zero(rows.dims()[0], rows.dims()[1]);
  addProduct(readWhole(rows), readWhole(basis.axes).transpose(), result);
  return tensorOf(result, DataType::Float);
}

}  // namespace onnxslim::quantize
