#include "check/loss/loss_judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "check/loss/latency.hpp"
#include "infer/inference.hpp"
#include "proto/import.hpp"
#include "support/text.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

std::unique_ptr<Model> importInferred(const Skeleton& skeleton, bool mutableInitializers) {
  std::unique_ptr<Model> model = importModel(deepCopy(skeleton), mutableInitializers).model;
  completeFacts(*model);
  return model;
}

bool isRanking(const JudgedValue& judged) { return judged.kind == JudgedValue::Kind::Ranking; }

std::vector<ValueLoss> lossesFor(const std::vector<JudgedValue>& values, const Padding& padding) {
  std::vector<ValueLoss> losses;
  for (const JudgedValue& judged : values) losses.emplace_back(judged, padding);
  return losses;
}

}  // namespace

LossJudge::LossJudge(const Skeleton& original, CheckOptions options, Watch& watch, SamplePool::SmallForm smallForm)
    : options_(std::move(options)),
      watch_(watch),
      seeds_(original),
      original_(seeds_.empty() ? original : seeds_.appliedTo(original).value()),
      model_(importInferred(original_, !options_.inputs.empty())),
      values_(judgedValuesOf(*model_, needsScores())),
      running_{*model_->graph, isLoadable(original_), memoryFor(options_), watch},
      samples_(original_, *model_, options_, running_, std::move(smallForm)) {
  if (values_.empty()) throw RuntimeFailure("it has no outputs");
}

/// Gives the samples to judge on.
std::span<const InputSet> LossJudge::runOriginal() {
  constexpr uint64_t kMostScratch = uint64_t{1} << 30U;
  const std::span<const InputSet> samples = samples_.forVerdict();
  if (expected_.size() < samples.size() && !isFull_) {
    expected_.clear();  // random operators must draw from their start
    uint64_t bytes = 0;
    SampleRunner runner({original_}, rankingsIn(original_), RuntimeLevel::Unoptimized, running_);
    runner.runAll(samples, [&](size_t sample, TrialRuns::Run run) {
      if (samples_.isReal() && !run.failure.empty())
        throw Error(fmt::format("it does not run on {}: {}", samples_.labelOf(sample), run.failure));
      for (std::vector<Tensor>& items : run.outputs) {
        for (Tensor& item : items) bytes += (item = spilled(item)).byteSize();
      }
      expected_.push_back(std::move(run));
      isFull_ = bytes > kMostScratch;
      return !isFull_;
    });
  }
  if (std::ranges::none_of(expected_, &std::string::empty, &TrialRuns::Run::failure))
    throw RuntimeFailure(fmt::format("on {}: {}", samples_.labelOf(0), expected_.front().failure));
  return samples.first(std::min(samples.size(), expected_.size()));
}

/// Their names in this model. There are none if they cannot be paired with the original's.
std::vector<std::string> LossJudge::rankingsIn(const Skeleton& model) const {
  const auto count = std::ranges::count_if(values_, isRanking);
  if (count == 0 || !whyOpaque(model).empty()) return {};
  std::vector<std::string> names;
  for (const JudgedValue& judged : judgedValuesOf(*importInferred(model, true), false)) {
    if (isRanking(judged)) names.push_back(judged.name);
  }
  return std::ssize(names) == count ? names : std::vector<std::string>();
}

LossJudge::Pass LossJudge::runPass(const Candidate& candidate, RuntimeLevel level, std::span<const InputSet> samples) {
  Pass pass{.losses = lossesFor(values_, samples_.padding())};
  const std::optional<Skeleton> seeded = seeds_.empty() ? std::nullopt : seeds_.appliedTo(candidate.model);
  const auto onRun = [&](size_t sample, const TrialRuns::Run& run) {
    if (!expected_[sample].failure.empty()) return true;
    if (!run.failure.empty()) {
      pass.failure = fmt::format("ONNX Runtime cannot run it on {}: {}", samples_.labelOf(sample), run.failure);
      return false;
    }
    for (size_t i = 0; i < std::min(run.outputs.size(), expected_[sample].outputs.size()); ++i) {
      if (seeded || !values_[i].isRandom)
        pass.losses[i].add(expected_[sample].outputs[i], run.outputs[i], samples[sample]);
    }
    if (sample < earlyCount_) pass.earlyLosses = pass.losses;
    return true;
  };
  try {
    SampleRunner(seeded ? Candidate{*seeded} : candidate, rankingsIn(candidate.model), level, running_)
        .runAll(samples, onRun);
  } catch (const RuntimeFailure& failure) {
    pass.failure = std::string("ONNX Runtime cannot load it: ") + failure.what();
  }
  return pass;
}

Excess LossJudge::worstOf(const std::string& failure, const std::vector<ValueLoss>& losses,
                          const LossLimits& limits) const {
  if (!failure.empty()) return {HUGE_VAL, failure};
  Excess worst;
  for (size_t i = 0; i < losses.size(); ++i) {
    const Excess excess = losses[i].excessOver(limits);
    if (excess.factor <= worst.factor) continue;
    worst.factor = excess.factor;
    if (excess.complaint.empty()) continue;
    worst.complaint = fmt::format("{} {} {}", isRanking(values_[i]) ? "the value" : "output", quote(values_[i].name),
                                  excess.complaint);
  }
  return worst;
}

CheckReport LossJudge::reportOn(const Pass& pass, const LossLimits& limits, size_t sampleCount) const {
  CheckReport report{
      .isLossy = true, .hasRealSamples = samples_.isReal(), .sharesCalibrationSample = samples_.isShared()};
  for (size_t sample = 0; sample < sampleCount; ++sample) {
    const std::string& failure = expected_[sample].failure;
    const std::string label = samples_.labelOf(sample);
    failure.empty() ? report.inputSets.push_back(label) : report.dropReasons.push_back("on " + label + ": " + failure);
  }
  for (size_t i = 0; i < values_.size() && pass.failure.empty(); ++i) {
    OutputCheck output = pass.losses[i].report(limits);
    if (!isRanking(values_[i]) || output.cosine) report.outputs.push_back(std::move(output));
  }
  return report;
}

LossVerdict LossJudge::judge(const Candidate& candidate, const LossLimits& limits) {
  using enum RuntimeLevel;
  const std::span<const InputSet> samples = runOriginal();
  Pass pass = runPass(candidate, candidate.meetsOptimizer ? Default : Unoptimized, samples);
  Excess worst = worstOf(pass.failure, pass.losses, limits);
  std::string gap;
  if (candidate.meetsOptimizer && worst.complaint.empty()) {
    const Pass plain = runPass(candidate, Unoptimized, samples.first(std::min(samples.size(), earlyCount_)));
    const Excess withoutOptimizer = worstOf(plain.failure, plain.losses, limits);
    // Few samples may pass a limit by chance, so it only counts if the same ones do far better with the optimizer.
    if (withoutOptimizer.factor > std::max(1.0, 2 * worstOf({}, pass.earlyLosses, limits).factor))
      worst = {withoutOptimizer.factor, "without the runtime's optimizations, " + withoutOptimizer.complaint};
  } else if (candidate.meetsOptimizer) {
    if (!optimizedOriginal_) optimizedOriginal_ = runPass({original_}, Default, samples);
    // Rounding alone must not count, however tight the limits are.
    gap = worstOf(optimizedOriginal_->failure, optimizedOriginal_->losses, LossLimits::forBits(8, {})).complaint;
    if (!gap.empty()) {
      pass = runPass(candidate, Unoptimized, samples);
      worst = worstOf(pass.failure, pass.losses, limits);
    }
  }
  LossVerdict verdict{reportOn(pass, limits, samples.size()), worst.factor};
  verdict.report.mismatch = worst.complaint;
  if (!gap.empty()) verdict.report.defaultLevelGap = "the original itself fails there: " + gap;
  if (!verdict.report.passed()) return verdict;
  const auto lacks = [&](std::optional<double> OutputCheck::* measure) {
    return std::ranges::none_of(verdict.report.outputs,
                                [&](const OutputCheck& each) { return (each.*measure).has_value(); });
  };
  if (lacks(&OutputCheck::cosine) && lacks(&OutputCheck::top1Agreement))
    throw RuntimeFailure("its outputs are empty, random or not finite on all samples");
  if (options_.maxKl && lacks(&OutputCheck::klDivergence))
    throw CheckFailure("--max-kl needs an output that holds scores of classes, and it has none");
  if (options_.minTop1 && lacks(&OutputCheck::top1Agreement))
    throw CheckFailure("--min-top1 needs an output that holds scores of classes or labels, and it has none");
  return verdict;
}

std::optional<std::vector<double>> LossJudge::measure(Model& model, std::vector<Trial> trials, RuntimeLevel level,
                                                      const std::vector<InputSet>& samples, const LossLimits& limits) {
  std::vector<JudgedValue> values = judgedValuesOf(model, needsScores());
  std::erase_if(values,
                [](const JudgedValue& judged) { return judged.kind == JudgedValue::Kind::Cache || judged.isRandom; });
  if (values.empty()) return std::nullopt;
  std::vector<std::vector<ValueLoss>> losses(trials.size(), lossesFor(values, samples_.padding()));
  std::map<const Value*, std::map<size_t, std::vector<Tensor>>> expected;
  Observation observation{.trials = std::move(trials), .level = level, .memory = running_.memory};
  for (const JudgedValue& judged : values) observation.values.push_back(judged.value);
  observation.onSighting = [&](const Sighting& seen) {
    std::vector<Tensor>& unchanged = expected[&seen.value][seen.sample];
    if (!seen.trial) {
      std::ranges::transform(seen.tensors, std::back_inserter(unchanged), spilled);
      return;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i].value == &seen.value) losses[*seen.trial][i].add(unchanged, seen.tensors, samples[seen.sample]);
    }
  };
  observation.onComplete = [&](const Value& value) { expected.erase(&value); };
  const RunFailures failures = failingOnAbort([&] { return runInSegments(model, samples, observation, watch_); });
  // Few samples flip too few classes to go by, and the other measures grow along with that.
  LossLimits smooth = limits;
  smooth.minTop1.reset();
  std::vector<double> shares;
  for (size_t trial = 0; trial < losses.size(); ++trial) {
    double& share = shares.emplace_back(failures.ofTrials[trial].empty() ? 0 : HUGE_VAL);
    for (const ValueLoss& loss : losses[trial]) share += loss.excessOver(smooth).factor;
  }
  return shares;
}

Latency LossJudge::time(const Candidate& before, const Candidate& after) {
  if (!running_.loadsWhole || !isLoadable(after.model))
    return {.whyUntimed = "the model has more than 1 GiB of weights, and is never loaded whole"};
  const InputSet& inputs = samples_.forTiming();
  // The runtime's optimizer crashes on some graphs. Only a result that is made for it is kept clear of those.
  if (isLoadable(before.model)) {
    if (const Latency latency = measureLatency(before, after, inputs, running_, true); latency.whyUntimed.empty())
      return latency;
  }
  return failingOnAbort([&] { return measureLatency({original_}, after, inputs, running_, !after.meetsOptimizer); });
}

}  // namespace onnxslim
