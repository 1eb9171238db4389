#pragma once

#include "check/candidate.hpp"
#include "check/lineage.hpp"
#include "check/noise.hpp"
#include "proto/random_seeds.hpp"

namespace onnxslim {

enum class Comparison : uint8_t {
  SamePrecision,
  /// Ports may be fp16 in one model and fp32 in the other, and the tolerances allow for fp16.
  AcrossPrecisions,
};

/// A model's results on several input sets, to judge other models by. Only one model is loaded at any time.
class Reference {
 public:
  /// `file` is where the skeleton lies exactly as it is, or empty for one that was edited. The watch must outlive this.
  /// If `candidate` or the original has GroupQueryAttention, only what that operator promises is compared.
  /// Throws CheckFailure if nothing can be compared, and Error if the options' inputs do not fit.
  Reference(const Skeleton& original, const std::filesystem::path& file, CheckOptions options, Watch& watch,
            Comparison comparison = Comparison::SamePrecision, const Skeleton* candidate = nullptr);

  const std::vector<Sample>& samples() const { return samples_.kept; }

  /// Runs the candidate on every sample, without the runtime's optimizations and with them. That it cannot be loaded or
  /// run is a mismatch too. Only when a candidate first fails is the original's own noise measured.
  CheckReport judge(const Candidate& candidate);

  /// Describes the first tensor that has one name in both models, differs, and goes into the output that made the last
  /// candidate fail. Empty if there is none.
  std::string firstDifference(const Skeleton& candidate) const;

 private:
  void findInputs(const std::filesystem::path& file, const GivenInputs& given);
  void addData(const GivenInputs& given, const Runner& run);
  IsolatedSession openOriginal(const std::filesystem::path& file);
  void requireComparable() const;
  void measureNoise();
  RunnableModel makeRunnable(const Candidate& candidate) const {
    return candidate.runnable(watch_, memoryFor(options_));
  }
  Tolerance toleranceFor(const Value& value) const;

  CheckOptions options_;
  Watch& watch_;
  Comparison comparison_;
  RandomSeeds seeds_;
  /// With those seeds.
  Skeleton original_;
  std::unique_ptr<Model> model_;
  StandIn standIn_;
  std::vector<Lineage> lineages_;
  std::optional<RunnableModel> runnable_;
  Samples samples_;
  std::vector<std::string> unreachedBranches_;
  std::optional<Noise> noise_;
  /// The sample and the output at which the last candidate first differed.
  std::optional<std::pair<size_t, size_t>> lastFault_;
};

/// Names the first output that was never compared, and says how to go on. Empty if all were.
std::string whyIncomplete(const CheckReport& check);

}  // namespace onnxslim
