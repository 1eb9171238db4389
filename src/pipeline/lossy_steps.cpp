#include "pipeline/lossy_steps.hpp"

#include <algorithm>

#include "pipeline/run_passes.hpp"
#include "support/error_context.hpp"
#include "transforms/precision/change_precision.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

CheckPlan planForWritten(const Options& options, Watch& watch, const ModelFiles& input, const WriteOptions& writing) {
  const Storage storage = [withDataFile = wantsDataFile(input, writing)](const Skeleton& model,
                                                                         const std::string& name) {
    return layOutModel(model, name, withDataFile);
  };
  return {options.check.value_or(CheckOptions()), watch, storage};
}

CheckPlan planForInterim(const Options& options, Watch& watch) {
  CheckPlan plan{options.check.value_or(CheckOptions()), watch};
  plan.options.minCosine.reset();
  return plan;
}

LossySteps::LossySteps(Skeleton slimmed, NamedNodes keptInFp32, quantize::KeptWeights keptFloat,
                       const ModelFiles& input, Watch& watch, Stopwatch& stopwatch)
    : slimmed_(std::move(slimmed)),
      keptInFp32_(std::move(keptInFp32)),
      keptFloat_(std::move(keptFloat)),
      input_(input),
      watch_(watch),
      stopwatch_(stopwatch) {}

Skeleton LossySteps::apply(const Options& options, const Destination& destination, Report& report) {
  const CheckPlan lastPlan = planForWritten(options, watch_, input_, destination.options);
  const bool quantizes = options.quantize.isWanted();
  Skeleton model = slimmed_;
  if (options.precision.type != Precision::Unchanged) {
    model = withContext(cannot("convert", report.before.path), [&] {
      return converted(options, quantizes ? planForInterim(options, watch_) : lastPlan, report);
    });
  }
  if (!quantizes) return model;
  const SizeOfModel sizeOf = [&](const Skeleton& trial) {
    return measureModel(trial, input_, destination.path, destination.options);
  };
  withContext(cannot("quantize", report.before.path), [&] {
    model = quantizeModel(deepCopy(model), keptFloat_, options, lastPlan, safeguardAgain(options), sizeOf, report);
    stopwatch_.lap("quantize");
    if (options.check) measureLoss(model, lastPlan, report);
  });
  return model;
}

Skeleton LossySteps::converted(const Options& options, const CheckPlan& plan, Report& report) {
  const StageEnd lap = [&](std::string_view stage) { stopwatch_.lap(stage); };
  const Safeguard safeguard = safeguardAgain(options);
  if (options.precision.type != Precision::Fp16)
    return changePrecision(slimmed_, {}, options, plan, safeguard, report, lap);
  if (!halved_) {
    Report own{.before = report.before, .check = report.check};
    Skeleton model = changePrecision(slimmed_, std::move(keptInFp32_), options, plan, safeguard, own, lap);
    halved_.emplace(std::move(model), std::move(own));
  }
  const Report& own = halved_->second;
  TransformResult{own.notes, own.warnings}.addTo(report);
  report.keptFp32 = own.keptFp32;
  report.check = own.check;
  return halved_->first;
}

void LossySteps::measureLoss(const Skeleton& quantized, const CheckPlan& plan, Report& report) {
  watch_.beginTask("measuring the loss");
  if (!reference_) reference_.emplace(slimmed_, std::filesystem::path(), plan.options, watch_, Comparison::Lossy);
  report.loss = reference_->judge({quantized, plan.storage});
  stopwatch_.lap("check");
  if (!report.loss->passed()) throw CheckFailure("the quantized model fails the check: " + report.loss->mismatch);
  for (const std::string& warning : blindSpotsOf(*report.loss)) {
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  }
}

}  // namespace onnxslim
