#pragma once

#include "check/loss/judged_values.hpp"
#include "onnxslim/check.hpp"
#include "samples/padding.hpp"

namespace onnxslim {

struct LossLimits {
  std::optional<double> minCosine;
  std::optional<double> maxKl;
  std::optional<double> minTop1;
  /// Of the error's length to the output's. A cosine is blind to the scale, and this is not.
  std::optional<double> maxError;

  /// Only those that the options give.
  static LossLimits givenBy(const CheckOptions& options);
  /// With the defaults for a result whose narrowest numbers have so many bits.
  static LossLimits forBits(int bits, const CheckOptions& options);
};

/// How a loss stands to its limit.
struct Excess {
  /// The limit holds up to 1. It grows with the square of the errors, so the shares of layers add up.
  double factor = 0;
  /// As in "has a cosine of 0.8, below 0.9". Empty if the limit holds.
  std::string complaint;
};

/// Adds up how far one value of a result is from the original's, over samples.
class ValueLoss {
 public:
  /// Both must outlive this.
  ValueLoss(const JudgedValue& judged, const Padding& padding) : judged_(&judged), padding_(&padding) {}

  /// A list is a sequence's items, or one tensor.
  void add(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual, const InputSet& inputs);

  /// By the measure that is worst.
  Excess excessOver(const LossLimits& limits) const;
  OutputCheck report(const LossLimits& limits) const;

 private:
  /// Of two vectors.
  struct Products {
    double mixed = 0;
    double expected = 0;
    double actual = 0;
    double error = 0;

    void add(double wanted, double got);
    void add(const Products& other);
    double cosine() const;
  };

  void addTensors(const Tensor& expected, const Tensor& actual, const InputSet& inputs);
  void addLabels(const Tensor& expected, const Tensor& actual);
  void addNumbers(const Tensor& expected, const Tensor& actual, const std::vector<bool>& positions, Scores scores);
  void addRun(std::span<const double> wanted, std::span<const double> got, Products& products);

  const JudgedValue* judged_;
  const Padding* padding_;
  /// What no limit excuses, such as a NaN.
  std::string fault_;
  bool isResized_ = false;
  double absoluteError_ = 0;
  double relativeError_ = 0;
  uint64_t numbers_ = 0;
  /// Over all samples as one vector.
  Products all_;
  std::vector<double> cosines_;
  std::vector<double> pooledCosines_;
  Agreement scores_;
  Agreement labels_;
};

}  // namespace onnxslim
