#pragma once

#include "check/loss/loss_judge.hpp"
#include "transforms/lossy/lossy_step.hpp"

namespace onnxslim {

/// A finished model with one choice of forms.
struct LossyResult {
  ModelClone clone;
  Skeleton exported;
  /// Of the whole branch up to here.
  Report report;
};

/// What the loop does with a step's forms.
struct LossyTools {
  std::function<LossyResult(const Forms&)> build;
  /// The size of its files.
  std::function<uint64_t(const LossyResult&)> weigh;
  /// It enters the verdict in the result's report. This and the next are null if nothing may be run.
  std::function<LossVerdict(LossyResult&, const LossLimits&)> judge;
  /// As `LossJudge::measure`.
  std::function<std::optional<std::vector<double>>(std::vector<Trial>, const LossLimits&)> measure;
  /// Whether to measure though no limit is missed. It is given the number of layers times all their bytes.
  std::function<bool(double)> isWorthMeasuring;
};

/// Builds and judges a result, and gives its worst layers safer forms until it is within the limits. With `fitSize`,
/// the spare bytes go to those layers first. Throws CheckFailure if no result passes.
LossyResult meetLimits(LossyStep& step, const LossyTools& tools, const CheckOptions& options,
                       std::optional<uint64_t> fitSize);

}  // namespace onnxslim
