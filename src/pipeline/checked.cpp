#include "pipeline/checked.hpp"

#include <algorithm>

#include "check/bisect.hpp"
#include "infer/inference.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "transforms/precision/precision.hpp"

namespace onnxslim {
namespace {

std::string describe(const LeftOutRewrite& fault) {
  return "the check left out " + fault.rule + " at " + fault.node + (fault.wholeRule ? " and everywhere else" : "") +
         ": with it, " + fault.symptom;
}

}  // namespace

CheckPlan planFor(const Options& options, Watch& watch, const ModelFiles& input, const WriteOptions& writing) {
  const Storage storage = [withDataFile = checksSlimming(options) && wantsDataFile(input, writing)](
                              const Skeleton& model, const std::string& name) {
    return layOutModel(model, name, withDataFile);
  };
  return {options.check.value_or(CheckOptions()), watch, storage, profileOf(options.target).takenOps.empty()};
}

Skeleton withHalfEmulated(const Skeleton& skeleton) {
  if (!whyOpaque(skeleton).empty()) return skeleton;
  const std::unique_ptr<Model> model = importModel(deepCopy(skeleton), false).model;
  applyTransform(precision::emulateHalf(), *model);
  completeFacts(*model);  // an Attention does not load unless the width of V is declared
  return exportModel(*model, false);
}

CheckReport judgeInHalf(Reference& reference, const Candidate& candidate) {
  CheckReport emulated = reference.judge({.model = withHalfEmulated(candidate.model), .meetsOptimizer = false});
  if (!emulated.passed()) return emulated;
  CheckReport written = reference.judge(candidate);
  if (!written.passed()) return written;
  emulated.defaultLevelGap = std::move(written.defaultLevelGap);
  return emulated;
}

Skeleton optimizeChecked(const Skeleton& original, const std::filesystem::path& file, const CheckPlan& plan,
                         const Optimizer& optimize, Report& report, Stopwatch& stopwatch) {
  const Report start = report;
  const Attempt attempt = [&](const Permit& permit) {
    Report fresh = start;  // only the time of earlier attempts counts
    fresh.stages = std::move(report.stages);
    fresh.seconds = report.seconds;
    report = std::move(fresh);
    return optimize([&](const Rule& rule, const Node& root) { return permit(rule.name, root); });
  };
  std::optional<Reference> reference;  // made after the first attempt, which finds bad input sooner
  const Judge judge = [&](const Skeleton& candidate) {
    if (!reference)
      withContext(cannot("check", start.before.path), [&] {
        reference.emplace(original, file, plan.options, plan.watch, Comparison::SamePrecision, &candidate);
      });
    CheckReport verdict = reference->judge(plan.candidate(candidate));
    stopwatch.lap("check");
    return verdict;
  };
  try {
    auto [result, check] = slimUntilPassing(attempt, judge, plan.watch);
    for (const LeftOutRewrite& fault : check.leftOut) report.warnings.push_back(describe(fault));
    std::ranges::move(blindSpotsOf(check), std::back_inserter(report.warnings));
    report.check = std::move(check);
    return result;
  } catch (const CheckTimeout& failure) {
    throw CheckFailure(cannot("check", start.before.path) + ": " + failure.what());
  } catch (const CheckFailure& failure) {
    if (!reference) throw;
    throw CheckFailure(quote(start.before.path.string()) + " fails the check: " + failure.what());
  }
}

}  // namespace onnxslim
