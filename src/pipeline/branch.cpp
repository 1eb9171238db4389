#include "pipeline/branch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "infer/inference.hpp"
#include "pipeline/rule_selection.hpp"
#include "pipeline/steps.hpp"
#include "proto/export.hpp"
#include "support/error_context.hpp"
#include "transforms/edit/edits.hpp"
#include "transforms/precision/change_precision.hpp"
#include "transforms/quantize/quantize.hpp"

namespace onnxslim {
namespace {

void provide(const Needs& needs, LossyResult& start) {
  applyTransform({"prepare", [](Model&) { return TransformResult(); }, needs}, *start.clone.model).addTo(start.report);
  completeFacts(*start.clone.model);
}

/// A later step's verdict takes the place of an earlier one, but the earlier step's layers stay as they were made.
void enterLoss(CheckReport loss, Report& report) {
  if (report.loss) loss.saferLayers = std::move(report.loss->saferLayers);
  report.loss = std::move(loss);
}

void enterCheck(CheckReport check, Report& report) {
  if (report.check) check.leftOut = std::move(report.check->leftOut);
  report.check = std::move(check);
}

}  // namespace

Skeleton exportResult(Model& model, const Options& options) {
  completeFacts(model);
  const auto isStatic = [](const Value* input) { return input->fact.staticDims().has_value(); };
  const bool suitsTarget =
      profileOf(options.target).readsDynamicValueInfo || std::ranges::all_of(model.graph->inputs, isStatic);
  return exportModel(model, options.inferShapes && suitsTarget);
}

Skeleton LossyBranches::branch(const Options& options, const Destination& destination, Report& report) {
  if (!options.quantize.isWanted() && options.precision.type == Precision::Unchanged) return trunk_.exported;
  const Branch branch{options, destination, profileFor(options), planFor(options, watch_, input_, destination.options)};
  const bool measures = isLossy(options) && !options.noRun;
  LossyResult result =
      withContext(cannot(options.quantize.isWanted() ? "quantize" : "convert", report.before.path), [&] {
        try {
          if (measures && !judge_)
            judge_.emplace(trunk_.exported, branch.plan.options, watch_, [this] { return smallestForm(); });
          if (measures) judge_->samples().forgetCalibration();
          LossyResult made = takeSteps(branch, report);
          if (measures)
            made.report.latency = time({.model = made.exported, .meetsOptimizer = branch.plan.meetsOptimizer}, options);
          return made;
        } catch (const RuntimeFailure& failure) {
          throw CheckFailure(fmt::format(
              "its loss cannot be measured in ONNX Runtime: {}. If the inputs are at fault, give samples with --data. "
              "--no-run writes it unmeasured",
              failure.what()));
        }
      });
  result.report.stages = std::move(report.stages);
  result.report.seconds = report.seconds;
  report = std::move(result.report);
  if (!measures) return result.exported;
  for (const std::string& warning : blindSpotsOf(*report.loss)) {
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  }
  if (report.latency->isSlower())
    report.notes.push_back(
        fmt::format("The result is slower on this processor: it takes {:.2f} times as long.", report.latency->ratio));
  return result.exported;
}

LossyResult LossyBranches::takeSteps(const Branch& branch, const Report& report) {
  const Options& options = branch.options;
  trunk_.keptInFp32.follow(*trunk_.model);
  trunk_.keptFloat.follow(*trunk_.model);
  LossyResult result{.clone = trunk_.model->clone(), .report = report};
  const NamedNodes keptInFp32 = trunk_.keptInFp32.inClone(result.clone);
  NamedNodes keptFloat = trunk_.keptFloat.inClone(result.clone);
  Model& model = *result.clone.model;
  completeFacts(model);

  const Phases phases = selectPhases(options);
  const Step raising = opsetForWeights(options, {phases.simplify, phases.fuse, phases.compact});
  if (raising.choose({model, branch.target})) runAndFinish(raising, model, options, result.report);
  if (options.precision.type == Precision::Fp32) result = widen(std::move(result), branch);
  if (options.precision.type == Precision::Fp16) {
    provide({.facts = true, .inlining = forAnyCall}, result);
    keptFloat.follow(model);
    LossyResult halved = halve(result, keptInFp32, branch);
    keptFloat = keptFloat.inClone(halved.clone);
    result = std::move(halved);
  }
  if (!options.quantize.isWanted()) return result;
  provide(needsOfQuantizing(), result);
  return quantize(result, std::move(keptFloat), branch);
}

void LossyBranches::runAndFinish(Step step, Model& model, const Options& options, Report& report) {
  completeFacts(model);
  Steps steps = finishSteps(options, model);
  steps.insert(steps.begin(), std::move(step));
  runSteps(steps, model, options, report, stopwatch_);
}

LossyResult LossyBranches::widen(LossyResult start, const Branch& branch) {
  const Options& options = branch.options;
  bool changedAnything = false;
  runAndFinish(Step::of(doublePrecision(precision::exemptPorts(options.precision, options.edits), changedAnything)),
               *start.clone.model, options, start.report);
  start.exported = exportResult(*start.clone.model, options);
  if (!checksSlimming(options) || !changedAnything) return start;  // the verdict on the slimming says more
  enterCheck(checkConversion(start, branch), start.report);
  if (!start.report.check->passed()) throw CheckFailure("it fails the check in fp32: " + start.report.check->mismatch);
  return start;
}

/// The trunk has passed the stricter check against the original, so it can serve as the reference.
CheckReport LossyBranches::checkConversion(const LossyResult& result, const Branch& branch) {
  watch_.beginTask("checking the conversion");
  CheckOptions options = branch.plan.options;
  if (isLossy(branch.options)) options.minCosine.reset();
  if (!reference_)
    reference_.emplace(trunk_.exported, std::filesystem::path(), options, watch_, Comparison::AcrossPrecisions);
  CheckReport verdict = judgeInHalf(*reference_, branch.plan.candidate(result.exported));
  stopwatch_.lap("check");
  return verdict;
}

LossyTools LossyBranches::toolsFor(LossyStep& step, const LossyResult& start, const Branch& branch,
                                   RuntimeLevel trialLevel) {
  LossyTools tools;
  tools.build = [&](const Forms& forms) {
    LossyResult result{.clone = start.clone.model->clone(), .report = start.report};
    runAndFinish(Step::of(step.change(forms, result.clone.toClone, result.report)), *result.clone.model, branch.options,
                 result.report);
    result.exported = exportResult(*result.clone.model, branch.options);
    return result;
  };
  tools.weigh = [&](const LossyResult& result) {
    return measureModel(result.exported, input_, branch.destination.path, branch.destination.options);
  };
  if (branch.options.noRun) return tools;
  tools.judge = [&](LossyResult& result, const LossLimits& limits) {
    watch_.beginTask("measuring the loss");
    LossVerdict verdict = judge_->judge(branch.plan.candidate(result.exported), limits);
    enterLoss(verdict.report, result.report);
    stopwatch_.lap("loss");
    return verdict;
  };
  tools.measure = [&, trialLevel](std::vector<Trial> trials, const LossLimits& limits) {
    watch_.beginTask("measuring the loss from each layer");
    std::vector<InputSet> samples = judge_->samples().forTrials();
    for (const Sample& checked : reference_ ? reference_->samples() : std::vector<Sample>())
      samples.push_back(checked.inputs);
    auto losses = judge_->measure(*start.clone.model, std::move(trials), trialLevel, samples, limits);
    stopwatch_.lap("trials");
    return losses;
  };
  return tools;
}

LossyResult LossyBranches::halve(const LossyResult& start, NamedNodes kept, const Branch& branch) {
  const Options& options = branch.options;
  const std::unique_ptr<LossyStep> step =
      halvePrecision(*start.clone.model, {branch.target, precision::exemptPorts(options.precision, options.edits),
                                          std::move(kept), options.noRun ? nullptr : &judge_->samples(), watch_});
  LossyTools tools = toolsFor(*step, start, branch, RuntimeLevel::Unoptimized);
  if (options.noRun) return tools.build({});
  tools.judge = [&, asWritten = tools.judge](LossyResult& result, const LossLimits& limits) {
    watch_.beginTask("measuring the loss");
    LossVerdict verdict = judge_->judge({.model = withHalfEmulated(result.exported), .meetsOptimizer = false}, limits);
    if (verdict.report.passed()) verdict = asWritten(result, limits);
    if (!verdict.report.passed() || !checksSlimming(options) || options.check->limitsLoss()) return verdict;
    enterCheck(checkConversion(result, branch), result.report);
    return LossVerdict{*result.report.check, HUGE_VAL};
  };
  return meetLimits(*step, tools, branch.plan.options, std::nullopt);
}

LossyResult LossyBranches::quantize(const LossyResult& start, NamedNodes kept, const Branch& branch) {
  const Options& options = branch.options;
  const std::unique_ptr<LossyStep> step =
      quantizeWeights(*start.clone.model, {options.quantize, branch.target, options.opset.has_value(), std::move(kept),
                                           options.noRun ? nullptr : &judge_->samples(), watch_});
  const RuntimeLevel level = branch.plan.meetsOptimizer ? RuntimeLevel::Default : RuntimeLevel::Unoptimized;
  LossyTools tools = toolsFor(*step, start, branch, level);
  tools.isWorthMeasuring = [&](double work) {
    double rows = 0;
    for (const InputSet& sample : judge_->samples().forTrials()) rows += static_cast<double>(rowsIn(sample));
    return work * rows <= (options.quantize.calibrate ? 4e12 : 1e12);  // the latter takes a few seconds
  };
  return meetLimits(*step, tools, branch.plan.options, options.quantize.fitSize);
}

/// Against the user's own file, unless that takes other inputs or does other work.
Latency LossyBranches::time(const Candidate& result, const Options& options) {
  watch_.beginTask("timing");
  Latency latency = changesInterface(options.edits) ? judge_->time({trunk_.exported}, result)
                                                    : judge_->time({readModel(input_.model->path()).skeleton}, result);
  stopwatch_.lap("latency");
  return latency;
}

Skeleton LossyBranches::smallestForm() {
  Options options{.target = Target::OnnxRuntime, .noRun = true};
  options.quantize.type = Quantization::Q4;
  const Destination nowhere;
  return takeSteps({options, nowhere, profileFor(options), {{}, watch_}}, {}).exported;
}

}  // namespace onnxslim
