// With H for the moments and D for the weight's error, the products' squared error is trace(D' H D). Let H = L L', with
// L lower triangular. The error is then the sum of the squares of L' D, whose row k depends only on the rows of D from
// k on. So the rows are rounded from the last to the first, and each is first moved to cancel the errors of those
// before.
#include "transforms/quantize/algebra/compensation.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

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

float nearestStep(float steps, float lowest, float highest) {
  constexpr float kRounder = 0x1.8p23F;  // floats around it are the integers, so adding it rounds
  steps = steps < lowest ? lowest : steps;
  return (steps > highest ? highest : steps) + kRounder - kRounder;
}

/// For each of a strip's channels, the squared errors of one block in steps, each times its energy.
void sumErrors(const float* __restrict numbers, const float* __restrict energies, int64_t length,
               const float* __restrict inverses, float lowest, float highest, float* __restrict errors) {
  for (int64_t row = 0; row < length; ++row, numbers += kStripSize) {
    for (int64_t i = 0; i < kStripSize; ++i) {
      const float steps = numbers[i] * inverses[i];
      const float error = steps - nearestStep(steps, lowest, highest);
      errors[i] += energies[row] * error * error;
    }
  }
}

/// Rounds some of a weight's channels, which are the columns here.
class StripRounder {
 public:
  StripRounder(Matrix numbers, const Weight& weight, const Form& form, const Moments& moments)
      : width_(numbers.cols()),
        numbers_(std::move(numbers)),
        moments_(moments),
        blockLength_(form.blockLength(weight)),
        bits_(form.codeBits()),
        scaleType_(form.scaleType(weight)),
        scales_(form.blocksPerChannel(weight), kStripSize),
        codes_(numbers_.rows(), kStripSize) {
    numbers_.conservativeResizeLike(Matrix::Zero(numbers_.rows(), kStripSize));
    for (Eigen::Index block = 0; block < scales_.rows(); ++block) {
      const Strip highest = rowsOf(block).colwise().maxCoeff();
      const Strip lowest = rowsOf(block).colwise().minCoeff();
      scales_.row(block) = Strip((highest > -lowest).select(highest, lowest)).unaryExpr([&](float extreme) {
        return exactScaleFor(extreme, bits_);
      });
    }
    if (form.hasByteScales) units_ = usable(scales_.array().abs().colwise().maxCoeff() / highestCode(8));
    for (Eigen::Index block = 0; block < scales_.rows(); ++block) chooseScales(block);
    for (const Moments::Span& span : moments.spans) roundRows(span);
  }

  /// Before any compensation, with each number's error weighted by the energy of its input.
  double squaredError() const { return squaredError_; }
  Matrix scales() const { return scales_.leftCols(width_); }
  Matrix units() const { return units_.value().head(width_); }
  Matrix codes() const { return codes_.leftCols(width_); }

 private:
  using Strip = Eigen::Array<float, 1, kStripSize>;

  Eigen::Ref<const Matrix> rowsOf(Eigen::Index block) const {
    const Eigen::Index top = block * blockLength_;
    return numbers_.middleRows(top, std::min<int64_t>(blockLength_, numbers_.rows() - top));
  }

  Strip usable(const Strip& scales) const {
    return scales.unaryExpr([&](float scale) { return static_cast<float>(usableScale(scale, scaleType_)); });
  }

  /// The nearest scales that can be stored.
  Strip storable(const Strip& scales) const {
    if (units_) {
      const Strip sizes = (scales.abs() / *units_).unaryExpr([](float steps) {
        return nearestStep(steps, 1, highestCode(8));
      }) * *units_;
      return (scales < 0).select(-sizes, sizes);
    }
    return scaleType_ == DataType::Float ? usable(scales) : Strip(readWhole(tensorOf(usable(scales), scaleType_)));
  }

  std::vector<int> percentagesToTry() const {
    if (bits_ == 4) return {100, 84, 87, 90, 92, 94, 96, 98, 102, 104, 106, 108, 111, 114, 117, 120};
    if (bits_ == 7) return {100, 80, 85, 90, 95};
    return units_ ? std::vector{100, 103, 110, 130} : std::vector{100};  // the nearest multiple may clip
  }

  /// Clipping a block's largest number, or leaving room above it, can bring the numbers that matter closer to a step.
  void chooseScales(Eigen::Index block) {
    const Strip exact = scales_.row(block);
    const bool mayOverflow =
        exact.abs().maxCoeff() * static_cast<float>(highestCode(bits_)) > largestFinite(scaleType_) / 2;
    Strip best = storable(exact);
    Strip leastErrors = Strip::Constant(std::numeric_limits<float>::infinity());
    for (const int percent : mayOverflow ? std::vector{100} : percentagesToTry()) {
      const Strip scales = storable(exact * (static_cast<float>(percent) / 100));
      const Strip inverses = scales.inverse();
      Strip errors = Strip::Zero();
      vectorized<sumErrors>(rowsOf(block).data(), &moments_.energies[block * blockLength_], rowsOf(block).rows(),
                            inverses.data(), static_cast<float>(lowestCode(bits_)),
                            static_cast<float>(highestCode(bits_)), errors.data());
      errors = errors.sqrt() * scales.abs();
      best = (errors < leastErrors).select(scales, best);
      leastErrors = leastErrors.min(errors);
    }
    scales_.row(block) = best;
    squaredError_ += leastErrors.head(width_).cast<double>().square().sum();
  }

  /// Gives the numbers that its codes stand for.
  Strip roundRow(Eigen::Index row, const Strip& wanted) {
    const Strip scales = scales_.row(row / blockLength_);
    const Strip codes =
        (wanted / scales).max(static_cast<float>(lowestCode(bits_))).min(static_cast<float>(highestCode(bits_))).rint();
    codes_.row(row) = codes;
    return codes * scales;
  }

  /// The errors of the rows that are done reach a whole group of rows in one product, which is far faster.
  void roundRows(const Moments::Span& span) {
    constexpr Eigen::Index kGroupSize = 24;
    const Eigen::Index depth = span.feedback.rows();
    Matrix errors(depth, kStripSize);
    for (Eigen::Index end = depth; end > 0; end -= kGroupSize) {
      const Eigen::Index begin = std::max<Eigen::Index>(end - kGroupSize, 0);
      Matrix shifts = Matrix::Zero(end - begin, kStripSize);
      addProduct(span.feedback.block(begin, end, end - begin, depth - end), errors.bottomRows(depth - end), shifts);
      for (Eigen::Index step = end - 1; step >= begin; --step) {
        const Eigen::Index row = span.order[step];
        errors.row(step) = numbers_.row(row).array() - roundRow(row, numbers_.row(row) + shifts.row(step - begin));
        for (Eigen::Index next = begin; next < step; ++next)
          shifts.row(next - begin) += span.feedback(next, step) * errors.row(step);
      }
    }
  }

  /// The strip is filled up with zeros beyond it.
  Eigen::Index width_;
  Matrix numbers_;
  const Moments& moments_;
  int64_t blockLength_;
  int bits_;
  DataType scaleType_;
  std::optional<Strip> units_;
  Matrix scales_;
  Matrix codes_;
  double squaredError_ = 0;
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
      addProduct(vectors.middleRows(top, bottom - top), rows.topLeftCorner(filled, bottom),
                 sums.block(top, 0, bottom - top, bottom));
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
  if (!factorizeCholesky(feedback)) return false;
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
  // Few inputs show correlations that are only chance, and miss some columns. So each column's own energy is raised,
  // and a share of the usual one is added.
  constexpr float kDamping = 0.05F;
  const float distrust = 1 + 3 * static_cast<float>(spanLength) / static_cast<float>(count);
  moments->energies = (moments->energies / meanEnergy).array() + kDamping;
  int64_t first = 0;
  for (Moments::Span& span : moments->spans) {
    onProgress();
    span.feedback /= meanEnergy;
    span.feedback.diagonal() = span.feedback.diagonal().array() * distrust + kDamping;
    if (!factorize(span, std::exchange(first, first + spanLength))) return nullptr;
  }
  return moments;
}

double estimateRoundingError(const Weight& weight, const Form& form, const std::vector<Tensor>& inputs) {
  Moments moments{Eigen::VectorXf::Zero(weight.depth()), {}};
  for (const Tensor& input : inputs) moments.energies += readWhole(input).colwise().squaredNorm().transpose();
  const int64_t count = std::min(kStripSize, weight.channels());
  return StripRounder(readChannels(weight, 0, count), weight, form, moments).squaredError() /
         static_cast<double>(count);
}

Rounded roundWithCompensation(const Weight& weight, const Form& form, const Moments& moments,
                              const std::function<void()>& onProgress) {
  const int64_t channels = weight.channels();
  const DataType scaleType = form.hasByteScales ? DataType::Float : form.scaleType(weight);
  const auto dimsWith = [&](int64_t depth) {
    return weight.depthAxis == 0 ? Ints{depth, channels} : Ints{channels, depth};
  };
  const Ints scaleDims = dimsWith(form.blocksPerChannel(weight));
  Spill codes(weight.matrix.count());
  Spill scales(storageBytes(scaleType, scaleDims).value());
  Spill units(form.hasByteScales ? channels * sizeof(float) : 0);
  // A turn is read and written in long pieces.
  constexpr int64_t kNumbersPerTurn = int64_t{1} << 22U;
  const int64_t turn = std::clamp<int64_t>(kNumbersPerTurn / weight.depth() / kStripSize, 2, 32) * kStripSize;
  for (int64_t start = 0; start < channels; start += turn) {
    onProgress();
    Matrix numbers = readChannels(weight, start, std::min(turn, channels - start));
    Matrix ownScales(form.blocksPerChannel(weight), numbers.cols());
    Matrix ownUnits(1, numbers.cols());
    inParallel(numbers.cols(), kStripSize, [&](int64_t first, int64_t end) {
      const StripRounder rounder(numbers.middleCols(first, end - first), weight, form, moments);
      numbers.middleCols(first, end - first) = rounder.codes();
      ownScales.middleCols(first, end - first) = rounder.scales();
      if (form.hasByteScales) ownUnits.middleCols(first, end - first) = rounder.units();
    });
    writeChannels(numbers, weight, start, DataType::Int8, codes);
    writeChannels(ownScales, weight, start, scaleType, scales);
    if (form.hasByteScales) writeChannels(ownUnits, weight, start, DataType::Float, units);
  }
  Rounded rounded{{DataType::Int8, weight.matrix.dims(), std::move(codes).finish()},
                  {scaleType, scaleDims, std::move(scales).finish()}};
  if (form.hasByteScales) rounded.units.emplace(DataType::Float, dimsWith(1), std::move(units).finish());
  return rounded;
}

}  // namespace onnxslim::quantize
