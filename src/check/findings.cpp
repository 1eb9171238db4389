#include "check/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/text.hpp"

namespace onnxslim {

void Findings::add(const TrialRuns& trial, RuntimeLevel level) {
  for (size_t sample = 0; sample < samples_->size(); ++sample) {
    if (criteria_.noise != nullptr && !criteria_.noise->runs(sample, level)) continue;
    const bool mayFail = criteria_.mayNeedEqualNamesakes && (*samples_)[sample].splitsNamesakes;
    if (mayFail && trial.refusal.empty() && !trial.runs[sample].failure.empty()) continue;
    if (!trial.refusal.empty() || !trial.runs[sample].failure.empty()) {
      complain(trial.refusal.empty() ? fmt::format("ONNX Runtime cannot run it on {}: {}",
                                                   describe((*samples_)[sample].inputs), trial.runs[sample].failure)
                                     : "ONNX Runtime cannot load it: " + trial.refusal,
               level);
      hasRun_ = false;
      return;
    }
    for (size_t output = 0; output < outputs_.size(); ++output)
      compare(sample, output, trial.runs[sample].outputs[output], level);
  }
}

void Findings::compare(size_t sample, size_t output, const std::vector<Tensor>& actual, RuntimeLevel level) {
  const OutputRule& rule = criteria_.outputs[output];
  const Noise* noise = criteria_.noise;
  Output& found = outputs_[output];
  if (rule.isRandom) return;
  if (noise != nullptr && !noise->isSteady(sample, output, level)) {
    found.isUnsteady |= level == RuntimeLevel::Unoptimized;
    return;
  }
  const std::vector<Tensor>& expected = (*samples_)[sample].outputs[output];
  Difference difference = differenceOf(expected, actual, rule.tolerance);
  if (criteria_.minCosine && std::isfinite(difference.absolute)) {
    const bool isClose = difference.cosine >= *criteria_.minCosine;
    difference.complaint =
        isClose ? "" : fmt::format("has a cosine of {:.6g}, below {}", difference.cosine, *criteria_.minCosine);
  } else if (!difference.complaint.empty() && noise != nullptr && noise->explains(output, difference)) {
    difference.complaint.clear();
    found.needsNoise = true;
  }
  found.difference.add(difference);
  if (expected.size() == 1 && actual.size() == 1) found.agreement.add(expected[0], actual[0], rule.scores);
  if (difference.complaint.empty()) return;
  if (mismatch_.empty() && level == RuntimeLevel::Unoptimized) place_ = {sample, output};
  complain(
      fmt::format("output {} {}, on {}", quote(rule.name), difference.complaint, describe((*samples_)[sample].inputs)),
      level);
}

void Findings::complain(std::string complaint, RuntimeLevel level) {
  if (!mismatch_.empty()) return;
  mismatch_ =
      (level == RuntimeLevel::Default ? "with the runtime's default optimizations, " : "") + std::move(complaint);
}

std::vector<OutputCheck> Findings::outputs() const {
  using enum OutputCheck::Status;
  std::vector<OutputCheck> checks;
  for (size_t i = 0; hasRun_ && i < outputs_.size(); ++i) {
    const auto& [difference, agreement, needsNoise, isUnsteady] = outputs_[i];
    OutputCheck& check =
        checks.emplace_back(criteria_.outputs[i].name, Matches, difference.absolute, difference.relative);
    if (!difference.complaint.empty()) {
      check.status = Differs;
    } else if (difference.compared == 0 && !criteria_.outputs[i].isAlwaysEmpty) {
      check.status = criteria_.outputs[i].isRandom || isUnsteady ? Random : Empty;
    }
    if (difference.compared > 0 && std::isfinite(difference.absolute)) check.cosine = difference.cosine;
    if (needsNoise) check.noise = criteria_.noise->of(i).relative;
    if (agreement.rows == 0) continue;
    const auto rows = static_cast<double>(agreement.rows);
    check.top1Agreement = static_cast<double>(agreement.rowsWithSameBest) / rows;
    check.klDivergence = std::max(0.0, agreement.divergence / rows);
  }
  return checks;
}

}  // namespace onnxslim
