#pragma once

#include "check/reference.hpp"
#include "pipeline/slim.hpp"
#include "pipeline/stopwatch.hpp"
#include "transforms/quantize/quantize.hpp"

namespace onnxslim {

/// The plan for checking a step whose result is written in this way.
CheckPlan planForWritten(const Options& options, Watch& watch, const ModelFiles& input, const WriteOptions& writing);
/// The plan for a step that others follow. It is not held to the least cosine.
CheckPlan planForInterim(const Options& options, Watch& watch);

/// Changes the precision of one slimmed model and quantizes it, in as many ways as are asked for.
class LossySteps {
 public:
  /// The named nodes must have followed the model that `slimmed` was exported from. The references must outlive this.
  LossySteps(Skeleton slimmed, NamedNodes keptInFp32, quantize::KeptWeights keptFloat, const ModelFiles& input,
             Watch& watch, Stopwatch& stopwatch);

  /// Takes the steps that the options ask for, and enters them in the report.
  Skeleton apply(const Options& options, const Destination& destination, Report& report);

 private:
  Skeleton converted(const Options& options, const CheckPlan& plan, Report& report);
  void measureLoss(const Skeleton& quantized, const CheckPlan& plan, Report& report);

  Skeleton slimmed_;
  NamedNodes keptInFp32_;
  quantize::KeptWeights keptFloat_;
  const ModelFiles& input_;
  Watch& watch_;
  Stopwatch& stopwatch_;
  /// What several variants share: the conversion to fp16 with its report, and the slimmed model's results.
  std::optional<std::pair<Skeleton, Report>> halved_;
  std::optional<Reference> reference_;
};

}  // namespace onnxslim
