#include "pipeline/branch.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "pipeline/checked.hpp"
#include "pipeline/rule_selection.hpp"
#include "pipeline/steps.hpp"
#include "proto/export.hpp"
#include "support/error_context.hpp"
#include "transforms/precision/change_precision.hpp"
#include "transforms/quantize/quantize.hpp"

namespace onnxslim {

CheckPlan planForWritten(const Options& options, Watch& watch, const ModelFiles& input, const WriteOptions& writing) {
  const Storage storage = [withDataFile = wantsDataFile(input, writing)](const Skeleton& model,
                                                                         const std::string& name) {
    return layOutModel(model, name, withDataFile);
  };
  return {options.check.value_or(CheckOptions()), watch, storage, profileOf(options.target).consumer.empty()};
}

CheckPlan planForInterim(const Options& options, Watch& watch) {
  CheckPlan plan{options.check.value_or(CheckOptions()), watch, leanStorage,
                 profileOf(options.target).consumer.empty()};
  plan.options.minCosine.reset();
  return plan;
}

Skeleton exportResult(Model& model, const Options& options) {
  completeFacts(model);
  const auto isStatic = [](const Value* input) { return input->fact.staticDims().has_value(); };
  const bool suitsTarget =
      profileOf(options.target).readsDynamicValueInfo || std::ranges::all_of(model.graph->inputs, isStatic);
  return exportModel(model, options.inferShapes && suitsTarget);
}

Skeleton LossyBranches::branch(const Options& options, const Destination& destination, Report& report) {
  const bool quantizes = options.quantize.isWanted();
  const bool converts = options.precision.type != Precision::Unchanged;
  if (!quantizes && !converts) return trunk_.exported;
  const CheckPlan plan = planForWritten(options, watch_, input_, destination.options);
  trunk_.keptInFp32.follow(*trunk_.model);
  trunk_.keptFloat.follow(*trunk_.model);
  const ModelClone clone = trunk_.model->clone();
  Model& model = *clone.model;
  completeFacts(model);

  const Phases phases = selectPhases(options);
  const Step raising = opsetForWeights(options, {phases.simplify, phases.fuse, phases.compact});
  const Profile target = profileFor(options);
  if (raising.choose({model, target})) runAndFinish(raising, model, options, report);
  if (converts)
    convert(model, trunk_.keptInFp32.inClone(clone), options, quantizes ? planForInterim(options, watch_) : plan,
            report);
  if (!quantizes) return exportResult(model, options);

  const auto measure = [&](Model& trial, const Transform& assembly) {
    return measureModel(preview(assembly, trial, options), input_, destination.path, destination.options);
  };
  const std::string failure = cannot("quantize", report.before.path);
  const QuantizeSettings settings{
      options.quantize, target, options.opset.has_value(), trunk_.keptFloat.inClone(clone), plan, measure};
  runAndFinish(Step::of(quantizeWeights(settings, report.quantization.emplace()), failure), model, options, report);
  Skeleton quantized = exportResult(model, options);
  if (options.check) withContext(failure, [&] { measureLoss(quantized, plan, report); });
  return quantized;
}

void LossyBranches::runAndFinish(Step step, Model& model, const Options& options, Report& report) {
  completeFacts(model);
  Steps steps = finishSteps(options, model);
  steps.insert(steps.begin(), std::move(step));
  runSteps(steps, model, options, report, stopwatch_);
}

Skeleton LossyBranches::preview(const Transform& transform, Model& clone, const Options& options) {
  Report discarded;
  runAndFinish(Step::of(transform), clone, options, discarded);
  return exportResult(clone, options);
}

/// The trunk has passed the stricter check against the original, so it can serve as the reference.
void LossyBranches::convert(Model& model, NamedNodes kept, const Options& options, const CheckPlan& plan,
                            Report& report) {
  const Profile target = profileFor(options);
  PrecisionSettings settings{options.precision.type, target, precision::exemptPorts(options.precision, options.edits),
                             std::move(kept), plan};
  std::optional<Reference> reference;
  if (options.check) {
    settings.judge = [&](Model& trial, const Transform& conversion) {
      const Skeleton converted = preview(conversion, trial, options);
      if (!reference)
        reference.emplace(trunk_.exported, std::filesystem::path(), plan.options, watch_, Comparison::AcrossPrecisions);
      CheckReport verdict = judgeInHalf(*reference, {converted, plan.storage, plan.meetsOptimizer});
      stopwatch_.lap("check");
      return verdict;
    };
  }
  PrecisionOutcome outcome;
  runAndFinish(Step::of(changePrecision(std::move(settings), outcome), cannot("convert", report.before.path)), model,
               options, report);
  report.keptFp32 = std::move(outcome.keptFp32);
  if (!outcome.check) return;
  if (report.check) outcome.check->leftOut = std::move(report.check->leftOut);
  report.check = std::move(outcome.check);
}

void LossyBranches::measureLoss(const Skeleton& quantized, const CheckPlan& plan, Report& report) {
  watch_.beginTask("measuring the loss");
  if (!reference_)
    reference_.emplace(trunk_.exported, std::filesystem::path(), plan.options, watch_, Comparison::Lossy);
  report.loss = reference_->judge({quantized, plan.storage, plan.meetsOptimizer});
  stopwatch_.lap("check");
  if (!report.loss->passed()) throw CheckFailure("the quantized model fails the check: " + report.loss->mismatch);
  for (const std::string& warning : blindSpotsOf(*report.loss)) {
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  }
}

}  // namespace onnxslim
