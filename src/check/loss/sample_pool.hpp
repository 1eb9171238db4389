#pragma once

#include "check/loss/sample_runner.hpp"
#include "samples/decoder_ports.hpp"
#include "samples/padding.hpp"
#include "samples/user_data.hpp"

namespace onnxslim {

/// Roughly how many tokens or patches a model makes of the sample, which its work grows with.
int64_t rowsIn(const InputSet& sample);

/// The samples on which a model's lossy results are calibrated and judged. No sample serves both, unless it is the only
/// one. They are the user's, or else text that a decoder writes, or else generated.
/// Functions that give samples throw RuntimeFailure if the model runs on none.
class SamplePool {
 public:
  /// Gives a form of the model that is small enough to load.
  using SmallForm = std::function<Skeleton()>;
  static constexpr size_t kFewCalibrating = 8;
  static constexpr size_t kMostCalibrating = 128;

  /// `model` is the skeleton's, and must have been inferred. All arguments must outlive this.
  /// Throws Error if the user's samples do not fit.
  SamplePool(const Skeleton& skeleton, Model& model, const CheckOptions& options, const SampleRunner::Settings& running,
             SmallForm smallForm);

  /// They start with the same samples on each call, but calibration may have taken some from their end.
  std::span<const InputSet> forVerdict();
  /// Up to so many samples, to round weights by.
  std::vector<InputSet> forCalibration(size_t most);
  /// A few, since each is run once for each layer.
  std::vector<InputSet> forTrials();
  /// A single token for a decoder, and else the largest sample.
  const InputSet& forTiming();
  /// For the next result, which has seen no sample yet.
  void forgetCalibration() { taken_ = 0; }

  /// Fewer, for a large model.
  size_t affordable(size_t most) const;
  bool isReal() const { return !labels_.empty(); }
  bool writesText() const { return decoder_.has_value(); }
  bool isShared() const { return taken_ > 0 && verdict_.size() == 1; }
  /// As in "sample 3 of 'a.npz'", or "x 1x3". Safe to print.
  std::string labelOf(size_t verdictSample) const;
  /// As in "generated inputs".
  std::string source() const;

  const Padding& padding() const { return padding_; }
  const GivenInputs& given() const { return given_; }
  Memory memory() const { return running_.memory; }

 private:
  size_t verdictCount() const;
  /// Nothing unless the model turns out to take text.
  std::vector<InputSet> tryPrompts(size_t count, int64_t length, unsigned seed);
  std::vector<InputSet> makePrompts(size_t count, int64_t length, unsigned seed);
  /// Some of the short texts, which are all written at once: first those for the verdict, and then a few others.
  std::vector<InputSet> shortPrompts(size_t first, size_t most);
  std::vector<InputSet> generate(size_t count, unsigned seed);
  std::vector<InputSet> takeReal(size_t most);

  const Skeleton& skeleton_;
  Model& model_;
  SampleRunner::Settings running_;
  SmallForm smallForm_;
  GivenInputs given_;
  Padding padding_;
  /// Present as long as it seems that the model takes text.
  std::optional<DecoderPorts> decoder_;
  /// One step with a real cache, once the decoder has written text.
  std::optional<InputSet> nextToken_;
  /// With real samples, this holds them all.
  std::vector<InputSet> verdict_;
  std::vector<std::string> labels_;
  size_t taken_ = 0;
  std::map<size_t, std::vector<InputSet>> calibrationByCount_;
  std::vector<InputSet> trials_;
  std::vector<InputSet> shortPrompts_;
};

}  // namespace onnxslim
