#include "transforms/precision/change_precision.hpp"

#include <fmt/format.h>

#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/precision/calibrate.hpp"
#include "transforms/precision/widen.hpp"

namespace onnxslim {
namespace {

using precision::Exemptions;
using precision::Outcome;

class PrecisionChange {
 public:
  PrecisionChange(Model& model, PrecisionSettings settings) : model_(model), settings_(std::move(settings)) {}

  TransformResult run(PrecisionOutcome& result) {
    if (halves()) calibrate();
    if (settings_.judge) result.check = exemptUntilPassing();
    Outcome outcome;
    applyTransform(conversion(ranges_, settings_.exemptions, outcome), model_);
    describe(outcome);
    if (halves()) result.keptFp32 = std::move(outcome.keptNodes);
    return std::move(remarks_);
  }

 private:
  /// Node ids of `model_`.
  using Nodes = std::vector<uint32_t>;

  struct Trial {
    CheckReport verdict;
    Nodes converted;
    bool changedAnything = false;
  };

  bool halves() const { return settings_.type == Precision::Fp16; }

  void calibrate() {
    settings_.kept.follow(model_);
    settings_.kept.requireKnown("--keep-fp32");
    for (const auto& [name, nodes] : settings_.kept.groups()) {
      for (const Node* node : nodes) settings_.exemptions.nodes.emplace(node->id, "--keep-fp32 names " + quote(name));
    }
    uncalibrated_ = precision::calibrate(model_, settings_.plan, ranges_.emplace(model_));
  }

  Transform conversion(const std::optional<precision::Ranges>& ranges, const Exemptions& exemptions,
                       Outcome& outcome) const {
    return ranges ? convertToHalf(*ranges, exemptions, settings_.target, outcome)
                  : convertToSingle(exemptions, outcome);
  }

  Exemptions exempting(const Nodes& more) const {
    Exemptions exemptions = settings_.exemptions;
    for (const uint32_t node : more) exemptions.nodes.emplace(node, "the check needs it");
    return exemptions;
  }

  Trial tryExempting(const Nodes& more) const {
    const ModelClone clone = model_.clone();
    Exemptions exemptions{settings_.exemptions.allPorts, settings_.exemptions.ports};
    for (const auto& [node, reason] : exempting(more).nodes)
      exemptions.nodes.emplace(clone.toClone.nodes[node], reason);
    const auto ranges = ranges_ ? std::optional(ranges_->mapped(clone.toClone)) : std::nullopt;
    Outcome outcome;
    Trial trial{settings_.judge(*clone.model, conversion(ranges, exemptions, outcome))};
    for (const uint32_t node : outcome.converted) trial.converted.push_back(clone.toOriginal.nodes[node]);
    trial.changedAnything = outcome.changedAnything;
    return trial;
  }

  std::optional<CheckReport> exemptUntilPassing() {
    settings_.plan.watch.beginTask("checking the conversion");
    Trial first = tryExempting({});
    if (!halves() && !first.changedAnything) return std::nullopt;  // the verdict on the slimming says more
    if (first.verdict.passed()) return std::move(first.verdict);
    CheckReport verdict;
    Exemptions passing;
    const auto passes = [&](const Nodes& kept) {
      settings_.plan.watch.beginTask("trying with " + countOf(kept.size(), "more node") + " in fp32");
      Trial trial = tryExempting(kept);
      if (!trial.verdict.passed()) return false;
      verdict = std::move(trial.verdict);
      passing = exempting(kept);
      return true;
    };
    const std::string& symptom = first.verdict.mismatch;
    if (!halves() || !passes(first.converted))
      throw CheckFailure(fmt::format("it fails the check {}: {}", describeLastAttempt(), symptom));
    const size_t count = precision::widenUntilPassing(first.converted, passes).size();
    remarks_.warnings.push_back(
        fmt::format("the check kept {} in fp32: without that, {}", countOf(count, "more node"), symptom));
    settings_.exemptions = std::move(passing);
    return verdict;
  }

  std::string_view describeLastAttempt() const {
    if (!halves()) return "in fp32";
    return settings_.exemptions.allPorts ? "in fp16"
                                         : "even with only its inputs and outputs in fp16 (see --keep-io-types)";
  }

  void describe(const Outcome& outcome) {
    const std::string_view from = halves() ? "fp32" : "fp16";
    if (!outcome.changedAnything && outcome.keptNodes.empty()) {
      remarks_.notes.push_back(fmt::format("No node was in {}.", from));
    } else {
      remarks_.notes.push_back(fmt::format(
          "Converted {} {}, with {}; {} stayed {}{}.", countOf(outcome.convertedOperators, "node"),
          halves() ? "to fp16" : "from fp16 to fp32", countOf(outcome.casts, "new Cast"), outcome.keptNodes.size(),
          from, halves() && !outcome.keptNodes.empty() ? " (--explain says why)" : ""));
    }
    for (const KeptNode& port : outcome.keptPorts)
      remarks_.warnings.push_back(fmt::format("the input or output {} stays {}: {}", port.node, from, port.reason));
    if (uncalibrated_) {
      remarks_.warnings.push_back(
          "the model could not be run for calibration, so only static rules guard it against overflow in fp16: " +
          *uncalibrated_);
    } else if (outcome.unmeasured > 0) {
      remarks_.notes.push_back("Calibration did not reach " + countOf(outcome.unmeasured, "node") +
                               ", which only static rules guard; --model-check-inputs gives other inputs.");
    }
  }

  Model& model_;
  PrecisionSettings settings_;
  /// Only for fp16.
  std::optional<precision::Ranges> ranges_;
  std::optional<std::string> uncalibrated_;
  TransformResult remarks_;
};

}  // namespace

Transform changePrecision(PrecisionSettings settings, PrecisionOutcome& outcome) {
  const auto change = [settings = std::move(settings), &outcome](Model& model) {
    return PrecisionChange(model, settings).run(outcome);
  };
  return {"convert", change, {.facts = true, .inlining = forAnyCall}, true};
}

}  // namespace onnxslim
