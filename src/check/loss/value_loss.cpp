#include "check/loss/value_loss.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/difference.hpp"
#include "check/loss/alignment.hpp"

namespace onnxslim {
namespace {

std::optional<double> meanOf(const std::vector<double>& numbers) {
  if (numbers.empty()) return std::nullopt;
  return std::accumulate(numbers.begin(), numbers.end(), 0.0) / static_cast<double>(numbers.size());
}

std::optional<double> shareOfSame(const Agreement& agreement) {
  if (agreement.rows == 0) return std::nullopt;
  return static_cast<double>(agreement.rowsWithSameBest) / static_cast<double>(agreement.rows);
}

void readNumbers(const Tensor& tensor, int64_t first, std::span<double> numbers) {
  Bytes bytes(numbers.size() * bytesOf(tensor.type()));
  tensor.source()->read(static_cast<uint64_t>(first) * bytesOf(tensor.type()), bytes);
  decodeNumbers(tensor.type(), bytes, numbers);
}

bool counts(double wanted, double got) {
  return std::isfinite(wanted) && !(wanted <= -kSmallestFill && got <= -kSmallestFill);
}

}  // namespace

LossLimits LossLimits::givenBy(const CheckOptions& options) {
  return {options.minCosine, options.maxKl, options.minTop1};
}

LossLimits LossLimits::forBits(int bits, const CheckOptions& options) {
  const double cosine = options.minCosine.value_or(bits == 4 ? 0.9 : 0.99);
  const double errorAtThatCosine = std::sqrt(2 * (1 - cosine));
  return {cosine, options.maxKl.value_or(bits == 4 ? 0.5 : 0.2), options.minTop1, 2 * errorAtThatCosine};
}

void ValueLoss::Products::add(double wanted, double got) {
  mixed += wanted * got;
  expected += wanted * wanted;
  actual += got * got;
  error += (wanted - got) * (wanted - got);
}

void ValueLoss::Products::add(const Products& other) {
  mixed += other.mixed;
  expected += other.expected;
  actual += other.actual;
  error += other.error;
}

double ValueLoss::Products::cosine() const {
  if (error == 0) return 1;
  const double lengths = std::sqrt(expected) * std::sqrt(actual);
  return lengths > 0 && std::isfinite(lengths) ? std::clamp(mixed / lengths, -1.0, 1.0) : 0;
}

void ValueLoss::add(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual, const InputSet& inputs) {
  isResized_ |= expected.size() != actual.size();
  for (size_t i = 0; i < std::min(expected.size(), actual.size()) && fault_.empty(); ++i)
    addTensors(expected[i], actual[i], inputs);
}

void ValueLoss::addTensors(const Tensor& expected, const Tensor& actual, const InputSet& inputs) {
  const bool areFloats = isFloat(expected.type()) && isFloat(actual.type());
  const bool haveSameDims = expected.dims() == actual.dims();
  const bool isSelection = judged_->kind == JudgedValue::Kind::Selection;
  isResized_ |= !haveSameDims;
  if (!areFloats && expected.type() != actual.type()) {
    fault_ = fmt::format("has type {} in place of {}", nameOf(actual.type()), nameOf(expected.type()));
  } else if (!haveSameDims && (!judged_->mayResize || expected.rank() != actual.rank())) {
    fault_ = fmt::format("has shape {} in place of {}", actual.dims(), expected.dims());
  } else if (!areFloats && (isSelection || !expected.isNumeric() || bitsOf(expected.type()) < 8)) {
    if (haveSameDims) addLabels(expected, actual);
  } else if (const auto matched = isSelection || !haveSameDims ? nearestRows(expected, actual) : std::nullopt) {
    addNumbers(expected, *matched, padding_->positionsIn(expected.dims(), inputs), judged_->scores);
  } else if (haveSameDims) {
    addNumbers(expected, actual, padding_->positionsIn(expected.dims(), inputs), judged_->scores);
  } else if (expected.count() > 0 && actual.count() > 0) {
    addNumbers(quantilesOf(expected), quantilesOf(actual), {}, Scores::None);
  }
}

void ValueLoss::addLabels(const Tensor& expected, const Tensor& actual) {
  const auto countSame = [](const auto& a, const auto& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), uint64_t{0}, std::plus(), std::equal_to());
  };
  labels_.rows += expected.count();
  if (identical(expected, actual)) {
    labels_.rowsWithSameBest += expected.count();
  } else if (expected.type() == DataType::String) {
    labels_.rowsWithSameBest += countSame(expected.strings(), actual.strings());
  } else if (expected.isNumeric()) {
    labels_.rowsWithSameBest += countSame(expected.numbers(), actual.numbers());
  }
}

/// Reads a run at a time, since the logits of a long text are large.
void ValueLoss::addNumbers(const Tensor& expected, const Tensor& actual, const std::vector<bool>& positions,
                           Scores scores) {
  constexpr int64_t kLongestRun = 1 << 16;
  if (expected.count() == 0) return;
  const bool hasScores = scores != Scores::None && expected.rank() > 0 && expected.dims().back() > 1;
  const bool pools = !positions.empty() && !hasScores && expected.rank() == 3;
  const int64_t width = hasScores || !positions.empty() ? expected.dims().back() : kLongestRun;
  std::vector<double> wanted;
  std::vector<double> got;
  std::vector<std::pair<double, double>> sums(pools ? expected.dims()[0] * width : 0);
  Products products;
  for (int64_t run = 0; run * width < expected.count() && fault_.empty(); ++run) {
    if (!positions.empty() && !positions[run]) continue;
    wanted.resize(std::min(width, expected.count() - run * width));
    got.resize(wanted.size());
    readNumbers(expected, run * width, wanted);
    readNumbers(actual, run * width, got);
    addRun(wanted, got, products);
    for (int64_t i = 0; pools && i < width; ++i) {
      auto& [wantedSum, gotSum] = sums[run / expected.dims()[1] * width + i];
      if (!counts(wanted[i], got[i])) continue;
      wantedSum += wanted[i];
      gotSum += got[i];
    }
    if (hasScores) scores_.addRow(wanted, got, scores);
  }
  all_.add(products);
  if (products.expected > 0) cosines_.push_back(products.cosine());
  Products pooled;
  for (const auto& [wantedSum, gotSum] : sums) pooled.add(wantedSum, gotSum);
  if (pooled.expected > 0) pooledCosines_.push_back(pooled.cosine());
}

void ValueLoss::addRun(std::span<const double> wanted, std::span<const double> got, Products& products) {
  double meanSize = 0;
  for (const double number : wanted) meanSize += std::abs(number) < kSmallestFill ? std::abs(number) : 0;
  meanSize /= static_cast<double>(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!counts(wanted[i], got[i])) continue;
    if (!std::isfinite(got[i])) {
      fault_ = fmt::format("has {:.7g} in place of {:.7g}", got[i], wanted[i]);
      return;
    }
    ++numbers_;
    products.add(wanted[i], got[i]);
    const double error = std::abs(wanted[i] - got[i]);
    const double scale = std::max(std::abs(wanted[i]), meanSize);
    absoluteError_ = std::max(absoluteError_, error);
    if (error > relativeError_ * scale) relativeError_ = scale > 0 ? error / scale : std::max(relativeError_, 1.0);
  }
}

OutputCheck ValueLoss::report(const LossLimits& limits) const {
  using enum OutputCheck::Status;
  constexpr uint64_t kFewestForCosine = 8;  // of a sample's numbers. The cosine of a single one is its sign.
  if (!fault_.empty()) return {judged_->name, Differs, HUGE_VAL, HUGE_VAL};
  OutputCheck check{judged_->name, Matches, absoluteError_, relativeError_};
  if (numbers_ > 0)
    check.cosine = numbers_ < kFewestForCosine * cosines_.size() || cosines_.empty() ? all_.cosine() : meanOf(cosines_);
  if (!pooledCosines_.empty()) check.unpooledCosine = std::exchange(check.cosine, meanOf(pooledCosines_));
  check.top1Agreement = shareOfSame(scores_.rows > 0 ? scores_ : labels_);
  if (scores_.rows > 0) check.klDivergence = std::max(0.0, scores_.divergence / static_cast<double>(scores_.rows));
  check.isCache = judged_->kind == JudgedValue::Kind::Cache;
  if (numbers_ + labels_.rows == 0 && !check.isCache)
    check.status = isResized_ ? Resized : (judged_->isRandom ? Random : Empty);
  if (limits.minCosine || limits.maxKl || limits.minTop1) {
    if (!excessOver(limits).complaint.empty()) check.status = Differs;
  }
  return check;
}

Excess ValueLoss::excessOver(const LossLimits& limits) const {
  if (!fault_.empty()) return {HUGE_VAL, fault_};
  if (judged_->kind == JudgedValue::Kind::Cache) return {};
  Excess worst;
  const auto hold = [&](const char* measure, std::optional<double> found, std::optional<double> limit, double best,
                        int power) {
    constexpr double kRounding = 1e-12;
    if (!found || !limit) return;
    const double factor = std::pow(std::abs(*found - best) / (std::abs(*limit - best) + kRounding), power);
    if (factor <= worst.factor) return;
    worst.factor = factor;
    if (factor > 1)
      worst.complaint =
          fmt::format("has {} of {:.7g}, {} {:.7g}", measure, *found, best > 0 ? "below" : "above", *limit);
  };
  const OutputCheck check = report({});
  hold("a cosine", check.cosine, limits.minCosine, 1, 1);
  hold("a cosine", check.unpooledCosine, limits.minCosine, 1, 1);
  hold("a KL divergence", check.klDivergence, limits.maxKl, 0, 1);
  hold("a top-1 agreement", check.top1Agreement, limits.minTop1, 1, 2);
  // If each label is taken for a direction of its own, their cosine is the share that agrees.
  if (!judged_->hasRanking) hold("a share of equal labels", shareOfSame(labels_), limits.minCosine, 1, 2);
  if (all_.expected > 0) hold("a relative error", std::sqrt(all_.error / all_.expected), limits.maxError, 0, 2);
  return worst;
}

}  // namespace onnxslim
