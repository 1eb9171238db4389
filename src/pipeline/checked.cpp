#include "pipeline/checked.hpp"

#include <algorithm>

#include "check/bisect.hpp"
#include "io/reader.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "transforms/precision/emulation.hpp"

namespace onnxslim {
namespace {

Reference makeReference(const Skeleton& original, const std::filesystem::path& file, const CheckOptions& options,
                        const std::filesystem::path& label, Comparison comparison = Comparison::SamePrecision) {
  return withContext(cannot("check", label), [&] { return Reference(original, file, options, comparison); });
}

std::string describe(const LeftOutRewrite& fault) {
  return "the check left out " + fault.rule + " at " + fault.node + (fault.wholeRule ? " and everywhere else" : "") +
         ": with it, " + fault.symptom;
}

}  // namespace

Skeleton optimizeChecked(const Skeleton& original, const std::filesystem::path& file, const CheckOptions& options,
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
    if (!reference) reference.emplace(makeReference(original, file, options, start.before.path));
    CheckReport verdict = reference->judge(candidate);
    stopwatch.lap("check");
    return verdict;
  };
  try {
    auto [result, check] = slimUntilPassing(attempt, judge);
    for (const LeftOutRewrite& fault : check.leftOut) report.warnings.push_back(describe(fault));
    std::ranges::move(blindSpotsOf(check), std::back_inserter(report.warnings));
    report.check = std::move(check);
    return result;
  } catch (const CheckFailure& failure) {
    if (!reference) throw;
    throw CheckFailure(quote(start.before.path.native()) + " fails the check: " + failure.what());
  }
}

CheckReport compare(const std::filesystem::path& original, const std::filesystem::path& other,
                    const CheckOptions& options) {
  const LoadedModel first = readModel(original);
  const LoadedModel second = readModel(other);
  if (options.emulatesFp16) {
    return makeReference(first.skeleton, original, options, original, Comparison::AcrossPrecisions)
        .judge(withHalfEmulated(second.skeleton));
  }
  const Reference reference = makeReference(first.skeleton, original, options, original);
  CheckReport report = reference.judge(second.skeleton, other);
  if (!report.passed()) report.firstDifference = reference.firstDifference(second.skeleton);
  return report;
}

}  // namespace onnxslim
