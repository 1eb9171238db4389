// With H for the moments and D for the weight's error, the products' squared error is trace(D' H D). Let H = L L', with
// L lower triangular. The error is then the sum of the squares of L' D, whose row k depends only on the rows of D from
// k on. So the rows are rounded from the last to the first, and each is first moved to cancel the errors of those
// before.
#include "transforms/quantize/algebra/compensation.hpp"

#include <Eigen/Cholesky>

#include <algorithm>
#include <numeric>
#include <utility>

#include "tensor/spill.hpp"
#include "transforms/quantize/algebra/matrices.hpp"
#include "transforms/quantize/parallel.hpp"

namespace onnxslim::quantize {

struct Moments {
  /// Neighboring rows of the weight that make up for each other's errors.
  struct Span {
    /// The one of least energy first.
    std::vector<Eigen::Index> order;
    /// L' in that order, with each row divided by its number on the diagonal.
    Matrix feedback;
  };

  /// The diagonal of H, in the weight's own order.
  Eigen::VectorXf energies;
  std::vector<Span> spans;
};

namespace {

constexpr int64_t kStripSize = 128;

void writePart(const Matrix& part, DataType type, int64_t top, int64_t left, int64_t columns, Spill& spill) {
  const size_t size = bytesOf(type);
  const bool isWhole = part.cols() == columns;
  const std::vector<double> numbers(part.data(), part.data() + part.size());
  Bytes bytes(numbers.size() * size);
  encodeNumbers(type, numbers, bytes);
  const size_t run = isWhole ? bytes.size() : part.cols() * size;
  for (int64_t row = 0; row < (isWhole ? 1 : part.rows()); ++row)
    spill.write(((top + row) * columns + left) * size, std::span(bytes).subspan(row * run, run));
}

/// Rounds some of a weight's channels, which are the columns here.
class StripRounder {
 public:
  StripRounder(Matrix numbers, const Weight& weight, const Form& form, const Moments& moments)
      : numbers_(std::move(numbers)),
        moments_(moments),
        blockLength_(form.blockLength(weight)),
        bits_(form.codeBits()),
        scaleType_(form.scaleType(weight)),
        scales_(form.blocksPerChannel(weight), numbers_.cols()),
        codes_(numbers_.rows(), numbers_.cols()) {
    for (Eigen::Index block = 0; block < scales_.rows(); ++block) chooseScales(block);
    for (const Moments::Span& span : moments.spans) roundRows(span);
  }

  const Matrix& scales() const { return scales_; }
  const Matrix& codes() const { return codes_; }

 private:
  template <typename Numbers, typename Scales>
  auto codesOf(const Numbers& numbers, const Scales& scales) const {
    return (numbers / scales)
        .max(static_cast<float>(lowestCode(bits_)))
        .min(static_cast<float>(highestCode(bits_)))
        .rint();
  }

  Row storedScales(const Row& extremes) const {
    std::vector<double> scales(extremes.size());
    std::ranges::transform(extremes, scales.begin(),
                           [&](float extreme) { return scaleFor(extreme, bits_, scaleType_); });
    Bytes bytes(scales.size() * bytesOf(scaleType_));
    encodeNumbers(scaleType_, scales, bytes);
    Row stored(extremes.size());
    decodeFloats(scaleType_, bytes, std::span(stored.data(), stored.size()));
    return stored;
  }

  /// Clipping a block's largest number, or leaving room above it, can bring the numbers that matter closer to a step.
  void chooseScales(Eigen::Index block) {
    const Eigen::Index top = block * blockLength_;
    const auto numbers = numbers_.middleRows(top, std::min<int64_t>(blockLength_, numbers_.rows() - top)).array();
    const Row highest = numbers.colwise().maxCoeff();
    const Row lowest = numbers.colwise().minCoeff();
    const Row extremes = (highest > -lowest).select(highest, lowest);
    scales_.row(block) = storedScales(extremes);
    if (bits_ == 8 || extremes.abs().maxCoeff() > largestFinite(scaleType_) / 2) return;
    Row leastErrors = Row::Constant(numbers.cols(), std::numeric_limits<float>::infinity());
    for (int percent = 80; percent <= (bits_ == 4 ? 120 : 100); percent += bits_ == 4 ? 2 : 5) {
      const Row scales = storedScales(extremes * (static_cast<float>(percent) / 100));
      Row errors = Row::Zero(numbers.cols());
      for (Eigen::Index row = 0; row < numbers.rows(); ++row)
        errors +=
            moments_.energies[top + row] * (numbers.row(row) - scales * codesOf(numbers.row(row), scales)).square();
      scales_.row(block) = (errors < leastErrors).select(scales, scales_.row(block).array());
      leastErrors = leastErrors.min(errors);
    }
  }

  /// The errors of the rows that are done reach a whole group of rows in one product, which is far faster.
  void roundRows(const Moments::Span& span) {
    constexpr Eigen::Index kGroupSize = 64;
    const Eigen::Index depth = span.feedback.rows();
    Matrix errors(depth, numbers_.cols());
    for (Eigen::Index end = depth; end > 0; end -= kGroupSize) {
      const Eigen::Index begin = std::max<Eigen::Index>(end - kGroupSize, 0);
      Matrix shifts = span.feedback.block(begin, end, end - begin, depth - end) * errors.bottomRows(depth - end);
      for (Eigen::Index step = end - 1; step >= begin; --step) {
        const Eigen::Index row = span.order[step];
        const auto scales = scales_.row(row / blockLength_).array();
        codes_.row(row) = codesOf((numbers_.row(row) + shifts.row(step - begin)).array(), scales);
        errors.row(step) = numbers_.row(row).array() - codes_.row(row).array() * scales;
        for (Eigen::Index next = begin; next < step; ++next)
          shifts.row(next - begin) += span.feedback(next, step) * errors.row(step);
      }
    }
  }

  Matrix numbers_;
  const Moments& moments_;
  int64_t blockLength_;
  int bits_;
  DataType scaleType_;
  Matrix scales_;
  Matrix codes_;
};

/// The lower triangle of X' X, for some of the inputs' columns.
Matrix sumsOfProducts(const std::vector<Tensor>& inputs, int64_t first, int64_t length) {
  constexpr int64_t kRowsAtOnce = 1024;
  Matrix sums = Matrix::Zero(length, length);
  Matrix rows(kRowsAtOnce, length);
  int64_t filled = 0;
  const auto addRows = [&] {
    const Matrix vectors = rows.topRows(filled).transpose();
    inParallel(length, kStripSize, [&](int64_t top, int64_t bottom) {
      sums.block(top, 0, bottom - top, bottom).noalias() +=
          vectors.middleRows(top, bottom - top) * rows.topLeftCorner(filled, bottom);
    });
    filled = 0;
  };
  for (const Tensor& input : inputs) {
    for (int64_t start = 0; start < input.dims()[0];) {
      const int64_t count = std::min(kRowsAtOnce - filled, input.dims()[0] - start);
      rows.middleRows(filled, count) = readPart(input, start, count, first, length);
      start += count;
      filled += count;
      if (filled == kRowsAtOnce) addRows();
    }
  }
  addRows();
  return sums;
}

/// Takes the lower triangle of H for the rows from `first` on. False if it has no Cholesky factor.
bool factorize(Moments::Span& span, int64_t first) {
  const Matrix sums = std::move(span.feedback);
  const int64_t length = sums.rows();
  std::vector<Eigen::Index>& order = span.order;
  order.resize(length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Eigen::Index row) { return sums(row, row); });
  Matrix& feedback = span.feedback = Matrix::Zero(length, length);
  for (int64_t row = 0; row < length; ++row) {
    for (int64_t column = row; column < length; ++column)
      feedback(row, column) = sums(std::max(order[row], order[column]), std::min(order[row], order[column]));
  }
  if (Eigen::LLT<Eigen::Ref<Matrix>, Eigen::Upper>(feedback).info() != Eigen::Success) return false;
  for (int64_t row = 0; row < length; ++row) feedback.row(row) /= float{feedback(row, row)};
  for (Eigen::Index& row : order) row += first;
  return feedback.allFinite();
}

}  // namespace

std::shared_ptr<const Moments> momentsOf(const std::vector<Tensor>& inputs, const std::function<void()>& onProgress) {
  // All of H would grow with the square of the depth. A deep layer gets only squares along its diagonal.
  constexpr int64_t kMostNumbers = int64_t{1} << 24U;
  const int64_t depth = inputs.at(0).dims()[1];
  int64_t count = 0;
  for (const Tensor& input : inputs) count += input.dims()[0];
  // Nor does it pay to work out more of it than the inputs can show.
  constexpr int64_t kLongEnough = 1024;
  const int64_t longest = std::clamp<int64_t>(kMostNumbers / depth, 1, std::max(count / 2, kLongEnough));
  const int64_t spanLength = ceilDivide(depth, ceilDivide(depth, longest));
  auto moments = std::make_shared<Moments>();
  moments->energies.resize(depth);
  for (int64_t first = 0; first < depth; first += spanLength) {
    onProgress();
    const Matrix& sums = moments->spans.emplace_back().feedback =
        sumsOfProducts(inputs, first, std::min(spanLength, depth - first));
    if (!sums.allFinite()) return nullptr;
    moments->energies.segment(first, sums.rows()) = sums.diagonal();
  }
  const float meanEnergy = moments->energies.mean();
  if (!std::isnormal(meanEnergy)) return nullptr;
  // Damping keeps the rounding from trusting directions that the inputs hardly show. Few inputs show few of them.
  const float damping = 0.05F * std::max(1.0F, static_cast<float>(spanLength) / static_cast<float>(count));
  moments->energies = (moments->energies / meanEnergy).array() + damping;
  int64_t first = 0;
  for (Moments::Span& span : moments->spans) {
    onProgress();
    span.feedback /= meanEnergy;
    span.feedback.diagonal().array() += damping;
    if (!factorize(span, std::exchange(first, first + spanLength))) return nullptr;
  }
  return moments;
}

Rounded roundWithCompensation(const Weight& weight, const Form& form, const Moments& moments,
                              const std::function<void()>& onProgress) {
  const bool isDepthFirst = weight.depthAxis == 0;
  const int64_t depth = weight.depth();
  const int64_t channels = weight.channels();
  Ints scaleDims = weight.matrix.dims();
  scaleDims[weight.depthAxis] = form.blocksPerChannel(weight);
  Spill codes(weight.matrix.count());
  Spill scales(storageBytes(form.scaleType(weight), scaleDims).value());
  const auto roundStrip = [&](int64_t first, int64_t count) {
    const StripRounder rounder(isDepthFirst ? readPart(weight.matrix, 0, depth, first, count)
                                            : Matrix(readPart(weight.matrix, first, count, 0, depth).transpose()),
                               weight, form, moments);
    const auto store = [&](const Matrix& part, DataType type, Spill& spill) {
      isDepthFirst ? writePart(part, type, 0, first, channels, spill)
                   : writePart(part.transpose(), type, first, 0, part.rows(), spill);
    };
    store(rounder.codes(), DataType::Int8, codes);
    store(rounder.scales(), form.scaleType(weight), scales);
  };
  constexpr int64_t kChannelsPerTurn = 32 * kStripSize;
  for (int64_t start = 0; start < channels; start += kChannelsPerTurn) {
    onProgress();
    inParallel(std::min(kChannelsPerTurn, channels - start), kStripSize,
               [&](int64_t first, int64_t end) { roundStrip(start + first, end - first); });
  }
  return {{DataType::Int8, weight.matrix.dims(), std::move(codes).finish()},
          {form.scaleType(weight), scaleDims, std::move(scales).finish()}};
}

}  // namespace onnxslim::quantize
