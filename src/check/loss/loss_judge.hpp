#pragma once

#include "check/loss/sample_pool.hpp"
#include "check/loss/value_loss.hpp"
#include "observe/segmented_run.hpp"
#include "onnxslim/report.hpp"
#include "proto/random_seeds.hpp"

namespace onnxslim {

struct LossVerdict {
  CheckReport report;
  /// As `Excess::factor`, of the worst value.
  double excess = 0;
};

/// Measures how far lossy results are from one model. Its functions throw RuntimeFailure if that model cannot be run.
class LossJudge {
 public:
  /// The watch must outlive this. Throws Error if the options' samples do not fit.
  LossJudge(const Skeleton& original, CheckOptions options, Watch& watch, SamplePool::SmallForm smallForm = {});
  LossJudge(const LossJudge&) = delete;
  LossJudge& operator=(const LossJudge&) = delete;
  ~LossJudge() = default;

  SamplePool& samples() { return samples_; }

  /// Holds the candidate to the limits at the runtime's default level, and sees that it does as well without the
  /// optimizer. That it cannot be loaded or run is a mismatch too.
  LossVerdict judge(const Candidate& candidate, const LossLimits& limits);

  /// The share of the limits that each trial uses up on these samples, infinite for one that fails. `model` is a form
  /// of the original, and must have been inferred. Nothing if its results are random.
  std::optional<std::vector<double>> measure(Model& model, std::vector<Trial> trials, RuntimeLevel level,
                                             const std::vector<InputSet>& samples, const LossLimits& limits);

  /// Runs the two in turn, on one thread each. The original takes the place of a `before` that cannot be run.
  Latency time(const Candidate& before, const Candidate& after);

 private:
  /// Of one model at one level.
  struct Pass {
    /// Why it could not be loaded or run.
    std::string failure;
    std::vector<ValueLoss> losses;
    /// On the first few samples.
    std::vector<ValueLoss> earlyLosses;
  };

  std::span<const InputSet> runOriginal();
  Pass runPass(const Candidate& candidate, RuntimeLevel level, std::span<const InputSet> samples);
  std::vector<std::string> rankingsIn(const Skeleton& model) const;
  Excess worstOf(const std::string& failure, const std::vector<ValueLoss>& losses, const LossLimits& limits) const;
  CheckReport reportOn(const Pass& pass, const LossLimits& limits, size_t sampleCount) const;
  bool needsScores() const { return options_.maxKl || options_.minTop1; }

  CheckOptions options_;
  Watch& watch_;
  RandomSeeds seeds_;
  /// With those seeds.
  Skeleton original_;
  std::unique_ptr<Model> model_;
  std::vector<JudgedValue> values_;
  SampleRunner::Settings running_;
  SamplePool samples_;
  /// So many samples are also run at the second level.
  size_t earlyCount_ = samples_.affordable(8);
  /// The original's results on the first samples of the verdict.
  std::vector<TrialRuns::Run> expected_;
  /// They take so much scratch that no more samples are run.
  bool isFull_ = false;
  /// Once a candidate has failed at the default level.
  std::optional<Pass> optimizedOriginal_;
};

}  // namespace onnxslim
