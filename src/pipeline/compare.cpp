#include "check/loss/loss_judge.hpp"
#include "io/reader.hpp"
#include "pipeline/checked.hpp"
#include "pipeline/image_config.hpp"
#include "pipeline/inspect.hpp"
#include "support/error_context.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

class ModelComparison {
 public:
  ModelComparison(const fs::path& original, const fs::path& other, const CheckOptions& options,
                  const StatusHandler& onStatus)
      : original_(original),
        other_(other),
        options_(withImageConfig(options, original)),
        watch_(other, options.timeoutSeconds, onStatus) {}

  /// By the limits on the loss if there are any, and else by the tolerances.
  CheckReport verdict() {
    CheckReport report = options_.limitsLoss() ? loss() : withinTolerances();
    // Nothing else speaks for the second model, so an output that was never compared is no pass.
    if (report.passed()) report.mismatch = whyIncomplete(report);
    return report;
  }

  Report describe(const std::optional<CostOptions>& cost) {
    Report report{describeModel(first_.skeleton, original_, cost), describeModel(second_.skeleton, other_, cost)};
    Stopwatch stopwatch(report);
    report.before.bytes = first_.files.bytes();
    report.after.bytes = second_.files.bytes();
    const CheckReport found = verdict();
    (options_.limitsLoss() ? report.loss : report.check) = found;
    if (found.passed()) report.warnings = blindSpotsOf(found);
    try {
      if (!report.loss && !found.outputs.empty()) report.loss = loss();
      watch_.beginTask("timing");
      if (!found.outputs.empty())
        report.latency = judge_->time({first_.skeleton, original_}, {second_.skeleton, other_});
    } catch (const CheckFailure& failure) {
      report.warnings.push_back(std::string("not all could be measured: ") + failure.what());
    }
    stopwatch.lap("check");
    return report;
  }

 private:
  CheckReport withinTolerances() {
    Reference reference = withContext(cannot("check", original_), [&] {
      return Reference(first_.skeleton, original_, options_, watch_,
                       options_.emulatesFp16 ? Comparison::AcrossPrecisions : Comparison::SamePrecision,
                       &second_.skeleton);
    });
    return withContext(cannot("check", other_), [&] {
      const Candidate candidate{second_.skeleton, other_};
      if (options_.emulatesFp16) return judgeInHalf(reference, candidate);
      CheckReport report = reference.judge(candidate);
      report.firstDifference = reference.firstDifference(second_.skeleton);
      return report;
    });
  }

  CheckReport loss() {
    watch_.beginTask("measuring the loss");
    const LossLimits limits = LossLimits::givenBy(options_);
    return withContext(cannot("check", original_), [&] {
      try {
        judge_.emplace(first_.skeleton, options_, watch_);
        if (options_.emulatesFp16) {
          const LossVerdict emulated =
              judge_->judge({.model = withHalfEmulated(second_.skeleton), .meetsOptimizer = false}, limits);
          if (!emulated.report.passed()) return emulated.report;
        }
        return judge_->judge({second_.skeleton, other_}, limits).report;
      } catch (const RuntimeFailure& failure) {
        throw CheckFailure(std::string("no loss can be measured in ONNX Runtime: ") + failure.what());
      }
    });
  }

  const fs::path& original_;
  const fs::path& other_;
  CheckOptions options_;
  LoadedModel first_ = readModel(original_);
  LoadedModel second_ = readModel(other_);
  Watch watch_;
  std::optional<LossJudge> judge_;
};

}  // namespace

CheckReport compare(const fs::path& original, const fs::path& other, const CheckOptions& options,
                    const StatusHandler& onStatus) {
  return ModelComparison(original, other, options, onStatus).verdict();
}

Report compareModels(const fs::path& original, const fs::path& other, const CheckOptions& options,
                     const std::optional<CostOptions>& cost, const StatusHandler& onStatus) {
  return ModelComparison(original, other, options, onStatus).describe(cost);
}

}  // namespace onnxslim
