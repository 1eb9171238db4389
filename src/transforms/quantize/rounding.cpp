#include "transforms/quantize/rounding.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>

#include "tensor/recipes.hpp"
#include "tensor/spill.hpp"
#include "transforms/quantize/parallel.hpp"

namespace onnxslim::quantize {
namespace {

/// Where the blocks lie in a weight's matrix. Each is part of a column or part of a row.
struct Grid {
  Grid(const Weight& weight, const Form& form)
      : rows(weight.matrix.dims()[0]),
        columns(weight.matrix.dims()[1]),
        blockHeight(weight.depthAxis == 0 ? form.blockLength(weight) : 1),
        blockWidth(weight.depthAxis == 0 ? 1 : form.blockLength(weight)),
        scaleRows(ceilDivide(rows, blockHeight)),
        scaleColumns(ceilDivide(columns, blockWidth)) {}

  int64_t blockOf(int64_t index) const {
    return index / columns / blockHeight * scaleColumns + index % columns / blockWidth;
  }

  int64_t rows;
  int64_t columns;
  int64_t blockHeight;
  int64_t blockWidth;
  int64_t scaleRows;
  int64_t scaleColumns;
};

/// Reads a range of the matrix, and calls `visit(index, numbers, count)` on runs that lie in one row. Where blocks are
/// parts of rows, a run starts at the start of a block, or else ends within that block.
template <typename Visit>
void forEachRun(const Tensor& matrix, const Grid& grid, int64_t first, int64_t end, const Visit& visit) {
  std::array<float, 16384> buffer;
  while (first < end) {
    const int64_t count = std::min<int64_t>(std::ssize(buffer), end - first);
    readFloats(matrix, first, std::span(buffer).first(count));
    for (int64_t done = 0; done < count;) {
      const int64_t column = (first + done) % grid.columns;
      const int64_t within = column % grid.blockWidth;
      const int64_t run =
          std::min({count - done, grid.columns - column, within > 0 ? grid.blockWidth - within : count});
      visit(first + done, &buffer[done], run);
      done += run;
    }
    first += count;
  }
}

/// A float's bits with the sign last. As integers, these are ordered by magnitude, with infinity and NaN at the top.
using Extreme = uint32_t;

Extreme asExtreme(float number) { return std::rotl(std::bit_cast<uint32_t>(number), 1); }
float numberOf(Extreme extreme) { return std::bit_cast<float>(std::rotr(extreme, 1)); }

void raiseExtremes(const float* __restrict numbers, int64_t count, int64_t blockWidth, Extreme* __restrict extremes) {
  if (blockWidth == 1) {
    for (int64_t i = 0; i < count; ++i) extremes[i] = std::max(extremes[i], asExtreme(numbers[i]));
    return;
  }
  for (int64_t start = 0; start < count; start += blockWidth, ++extremes) {
    const int64_t end = std::min(start + blockWidth, count);
    Extreme extreme = *extremes;
    for (int64_t i = start; i < end; ++i) extreme = std::max(extreme, asExtreme(numbers[i]));
    *extremes = extreme;
  }
}

int8_t codeOf(float number, float scale, int lowest, int highest) {
  constexpr float kRounder = 0x1.8p23F;  // floats around it are the integers, so adding it rounds, with ties to even
  const int code = std::bit_cast<int>(number / scale + kRounder) - std::bit_cast<int>(kRounder);
  return static_cast<int8_t>(std::min(std::max(code, lowest), highest));
}

void roundRun(const float* __restrict numbers, int64_t count, int64_t blockWidth, const float* __restrict scales,
              int bits, int8_t* __restrict codes) {
  const int lowest = lowestCode(bits);
  const int highest = highestCode(bits);
  if (blockWidth == 1) {
    for (int64_t i = 0; i < count; ++i) codes[i] = codeOf(numbers[i], scales[i], lowest, highest);
    return;
  }
  for (int64_t start = 0; start < count; start += blockWidth, ++scales) {
    const int64_t end = std::min(start + blockWidth, count);
    for (int64_t i = start; i < end; ++i) codes[i] = codeOf(numbers[i], *scales, lowest, highest);
  }
}

class NearestCodes final : public ParallelSource {
 public:
  NearestCodes(const Weight& weight, const Form& form, Tensor scales)
      : ParallelSource(static_cast<uint64_t>(weight.matrix.count()), *weight.matrix.source()),
        matrix_(weight.matrix),
        scales_(std::move(scales)),
        grid_(weight, form),
        bits_(form.codeBits()) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const auto origin = static_cast<int64_t>(offset);
    inParallel(std::ssize(out), kNumbersPerTask, [&](int64_t first, int64_t end) {
      round(origin + first, origin + end, reinterpret_cast<int8_t*>(&out[first]));
    });
  }

 private:
  void round(int64_t first, int64_t end, int8_t* codes) const {
    int64_t firstBlock = grid_.blockOf(first);
    int64_t endBlock = grid_.blockOf(end - 1) + 1;
    if (first / grid_.columns != (end - 1) / grid_.columns) {  // the range may then have blocks in every column
      firstBlock = firstBlock / grid_.scaleColumns * grid_.scaleColumns;
      endBlock = ceilDivide(endBlock, grid_.scaleColumns) * grid_.scaleColumns;
    }
    std::vector<float> scales(endBlock - firstBlock);
    readFloats(scales_, firstBlock, scales);
    forEachRun(matrix_, grid_, first, end, [&](int64_t index, const float* numbers, int64_t count) {
      vectorized<roundRun>(numbers, count, grid_.blockWidth, &scales[grid_.blockOf(index) - firstBlock], bits_,
                           codes + (index - first));
    });
  }

  Tensor matrix_;
  Tensor scales_;
  Grid grid_;
  int bits_;
};

Tensor nearestCodes(const Weight& weight, const Form& form, const Tensor& scales) {
  return fromRecipe(DataType::Int8, weight.matrix.dims(), std::make_shared<NearestCodes>(weight, form, scales));
}

/// For byte scales, they are exact.
std::optional<Tensor> measureScales(const Weight& weight, const Form& form) {
  const Grid grid(weight, form);
  const DataType type = form.hasByteScales ? DataType::Float : form.scaleType(weight);
  const double limit = largestFinite(form.scaleType(weight)) * 0.99;  // a scale may be rounded up
  const Ints dims{grid.scaleRows, grid.scaleColumns};
  const int64_t numbersPerScaleRow = grid.blockHeight * grid.columns;
  Spill spill(storageBytes(type, dims).value());
  std::atomic<bool> isInRange = true;
  inParallel(grid.scaleRows, ceilDivide(kNumbersPerTask, numbersPerScaleRow), [&](int64_t top, int64_t bottom) {
    const int64_t firstBlock = top * grid.scaleColumns;
    std::vector<Extreme> extremes((bottom - top) * grid.scaleColumns);
    forEachRun(
        weight.matrix, grid, top * numbersPerScaleRow, std::min(bottom * numbersPerScaleRow, weight.matrix.count()),
        [&](int64_t index, const float* numbers, int64_t count) {
          vectorized<raiseExtremes>(numbers, count, grid.blockWidth, &extremes[grid.blockOf(index) - firstBlock]);
        });
    if (!(std::abs(numberOf(std::ranges::max(extremes))) <= limit)) isInRange = false;
    std::vector<double> scales(extremes.size());
    std::ranges::transform(extremes, scales.begin(), [&](Extreme extreme) {
      const float scale = exactScaleFor(numberOf(extreme), form.codeBits());
      return form.hasByteScales ? scale : usableScale(scale, type);
    });
    Bytes bytes(scales.size() * bytesOf(type));
    encodeNumbers(type, scales, bytes);
    spill.write(static_cast<uint64_t>(firstBlock) * bytesOf(type), bytes);
  });
  return isInRange ? std::optional(Tensor(type, dims, std::move(spill).finish())) : std::nullopt;
}

/// Calls `visit(scale, channel)` on each scale, and `onPiece` on each piece that has been visited.
template <typename Visit>
void forEachScale(const Tensor& scales, bool areRowsChannels, const Visit& visit, const ByteSink& onPiece) {
  const int64_t columns = scales.dims()[1];
  const int64_t height = ceilDivide(kNumbersPerTask, columns);
  for (int64_t top = 0; top < scales.dims()[0]; top += height) {
    std::vector<float> piece(std::min(height, scales.dims()[0] - top) * columns);
    readFloats(scales, top * columns, piece);
    for (int64_t row = 0; row * columns < std::ssize(piece); ++row) {
      for (int64_t column = 0; column < columns; ++column)
        visit(piece[row * columns + column], areRowsChannels ? top + row : column);
    }
    if (onPiece) onPiece(top * columns * sizeof(float), std::as_bytes(std::span(piece)));
  }
}

/// Gives the scales as multiples of units, and those. It rather rounds up, since too small a scale clips its block.
std::pair<Tensor, Tensor> inUnits(const Tensor& exact, const Weight& weight, DataType type) {
  std::vector<float> units(weight.channels());
  const auto raise = [&](float scale, int64_t channel) { units[channel] = std::max(units[channel], std::abs(scale)); };
  forEachScale(exact, weight.depthAxis == 1, raise, {});
  for (float& unit : units) unit = static_cast<float>(usableScale(exactScaleFor(unit, 8), type));
  const auto round = [&](float& scale, int64_t channel) {
    const int8_t multiple = codeOf(std::abs(scale) + units[channel] / 4, units[channel], 1, highestCode(8));
    scale = std::copysign(static_cast<float>(multiple) * units[channel], scale);
  };
  Spill spill(exact.byteSize());
  forEachScale(exact, weight.depthAxis == 1, round, std::bind_front(&Spill::write, &spill));
  Ints dims = exact.dims();
  dims[weight.depthAxis] = 1;
  return {{DataType::Float, exact.dims(), std::move(spill).finish()},
          spilled(Tensor::ofNumbers(DataType::Float, dims, std::vector<double>(units.begin(), units.end())))};
}

}  // namespace

double usableScale(float scale, DataType type) {
  if (std::abs(scale) < 0x1p-126) return 1;  // all codes are then 0, and no kernel meets a subnormal float
  if (type != DataType::Float16 || std::abs(scale) >= 0x1p-14) return scale;
  // Subnormal halves lie far apart, and a scale that is too small would clip the block.
  return std::copysign(std::ceil(std::abs(scale) * 0x1p24) * 0x1p-24, scale);
}

std::optional<Rounded> roundToNearest(const Weight& weight, const Form& form) {
  std::optional<Tensor> scales = measureScales(weight, form);
  if (!scales) return std::nullopt;
  std::optional<Tensor> units;
  if (form.hasByteScales) std::tie(scales, units) = inUnits(*scales, weight, form.scaleType(weight));
  return Rounded{nearestCodes(weight, form, *scales), *scales, units};
}

Tensor scalesAsBytes(const Rounded& rounded, size_t depthAxis) {
  return nearestCodes({.matrix = rounded.scales, .depthAxis = depthAxis}, {.bits = 8}, rounded.units.value());
}

}  // namespace onnxslim::quantize
