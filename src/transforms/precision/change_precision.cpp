#include "transforms/precision/change_precision.hpp"

#include "check/reference.hpp"
#include "infer/inference.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/edit/inline.hpp"
#include "transforms/precision/calibrate.hpp"
#include "transforms/precision/emulation.hpp"
#include "transforms/precision/precision.hpp"
#include "transforms/precision/widen.hpp"

namespace onnxslim {
namespace {

using precision::Exemptions;
using precision::Outcome;

struct Converted {
  Skeleton skeleton;
  Outcome outcome;
};

class PrecisionChange {
 public:
  PrecisionChange(Skeleton slimmed, NamedNodes kept, const Options& options, const CheckPlan& plan,
                  const Safeguard& safeguard, Report& report, const StageEnd& onStageEnd)
      : slimmed_(std::move(slimmed)),
        kept_(std::move(kept)),
        options_(options),
        plan_(plan),
        safeguard_(safeguard),
        report_(report),
        onStageEnd_(onStageEnd) {}

  Skeleton run() {
    prepare();
    // Without a check there is only one conversion, so it needs no clone.
    Converted result = options_.check ? convertUntilPassing() : convert(*model_, ranges_, exemptions_);
    describe(result.outcome);
    return std::move(result.skeleton);
  }

 private:
  bool halves() const { return options_.precision.type == Precision::Fp16; }
  std::string label() const { return quote(report_.before.path.string()); }

  void prepare() {
    importSlimmed();
    if (!model_->functions.empty()) {
      applyTransform(inlineFunctions(), *model_);
      slimmed_ = exportModel(*model_, options_.inferShapes);
      importSlimmed();
      report_.notes.emplace_back("Local functions are inlined, since each call may need other types.");
    }
    findExemptions();
    if (!halves()) return;
    ranges_.emplace(*model_);
    uncalibrated_ = precision::calibrate(*model_, plan_, *ranges_);
    onStageEnd_("calibrate");
  }

  /// The conversion starts from the model as it would be written, with its final names and the nodes that the export
  /// adds.
  void importSlimmed() {
    model_ = importExported(deepCopy(slimmed_), options_.mutableInitializers);
    kept_.moveTo(model_);
    completeFacts(*model_);
  }

  void findExemptions() {
    exemptions_ = precision::exemptPorts(options_);
    if (!halves()) return;
    kept_.requireKnown("--keep-fp32");
    for (const auto& [name, nodes] : kept_.groups()) {
      for (const Node* node : nodes) exemptions_.nodes.emplace(node->id, "--keep-fp32 names " + quote(name));
    }
  }

  Converted convert(Model& model, const std::optional<precision::Ranges>& ranges, const Exemptions& exemptions) const {
    Outcome outcome;
    applyTransform(ranges ? convertToHalf(*ranges, exemptions, outcome) : convertToSingle(exemptions, outcome), model);
    applyTransform(safeguard_(model), model);
    Converted result{exportModel(model, options_.inferShapes), std::move(outcome)};
    onStageEnd_("convert");
    return result;
  }

  /// Also keeps the nodes `widened` as they are. They, and the nodes in the outcome, go by the ids of `model_`.
  Converted convertClone(const std::vector<uint32_t>& widened) const {
    const ModelClone clone = model_->clone();
    Exemptions exemptions{exemptions_.allPorts, exemptions_.ports};
    for (const auto& [node, reason] : exemptions_.nodes) exemptions.nodes.emplace(clone.toClone.nodes[node], reason);
    for (const uint32_t node : widened) exemptions.nodes.emplace(clone.toClone.nodes[node], "the check needs it");
    Converted result =
        convert(*clone.model, ranges_ ? std::optional(ranges_->mapped(clone.toClone)) : std::nullopt, exemptions);
    for (uint32_t& node : result.outcome.converted) node = clone.toOriginal.nodes[node];
    return result;
  }

  CheckReport judge(Reference& reference, const Converted& candidate) const {
    CheckReport verdict = judgeInHalf(reference, {candidate.skeleton, plan_.storage});
    onStageEnd_("check");
    return verdict;
  }

  /// The slimmed model has passed the stricter check against the original, so it can serve as the reference.
  Converted convertUntilPassing() {
    Converted result = convertClone({});
    if (!halves() && !result.outcome.changedAnything) return result;  // the verdict on the slimming says more
    plan_.watch.beginTask("checking the conversion");
    Reference reference(slimmed_, {}, plan_.options, plan_.watch, Comparison::AcrossPrecisions);
    CheckReport verdict = judge(reference, result);
    if (!verdict.passed()) {
      const std::string symptom = verdict.mismatch;
      const std::vector<uint32_t> nodes = std::move(result.outcome.converted);
      const auto passes = [&](const std::vector<uint32_t>& kept) {
        plan_.watch.beginTask("trying with " + countOf(kept.size(), "more node") + " in fp32");
        Converted candidate = convertClone(kept);
        CheckReport trial = judge(reference, candidate);
        if (!trial.passed()) return false;
        result = std::move(candidate);
        verdict = std::move(trial);
        return true;
      };
      if (!halves() || !passes(nodes))
        throw CheckFailure("it fails the check " + describeLastAttempt() + ": " + symptom);
      report_.warnings.push_back("the check kept " +
                                 countOf(precision::widenUntilPassing(nodes, passes).size(), "more node") +
                                 " in fp32: without that, " + symptom);
    }
    if (report_.check) verdict.leftOut = std::move(report_.check->leftOut);
    report_.check = std::move(verdict);
    return result;
  }

  std::string describeLastAttempt() const {
    if (!halves()) return "in fp32";
    return exemptions_.allPorts ? "in fp16" : "even with only its inputs and outputs in fp16 (see --keep-io-types)";
  }

  void describe(Outcome& outcome) const {
    const std::string from = halves() ? "fp32" : "fp16";
    std::string note =
        "Converted " + countOf(outcome.convertedOperators, "node") + (halves() ? " to fp16" : " from fp16 to fp32");
    note += ", with " + countOf(outcome.casts, "new Cast") + "; " + std::to_string(outcome.keptNodes.size()) +
            " stayed " + from + (halves() && !outcome.keptNodes.empty() ? " (--explain says why)." : ".");
    const bool foundNone = !outcome.changedAnything && outcome.keptNodes.empty();
    report_.notes.push_back(foundNone ? "No node was in " + from + "." : note);
    for (const KeptNode& port : outcome.keptPorts) {
      report_.warnings.push_back("the input or output " + port.node + " stays " + from + ": " + port.reason);
    }
    if (uncalibrated_) {
      report_.warnings.push_back(label() + " could not be run for calibration, so only static rules guard it against " +
                                 "overflow in fp16: " + *uncalibrated_);
    } else if (outcome.unmeasured > 0) {
      report_.notes.push_back("Calibration did not reach " + countOf(outcome.unmeasured, "node") +
                              ", which only static rules guard; --model-check-inputs gives other inputs.");
    }
    if (halves()) report_.keptFp32 = std::move(outcome.keptNodes);
  }

  Skeleton slimmed_;
  NamedNodes kept_;
  const Options& options_;
  const CheckPlan& plan_;
  const Safeguard& safeguard_;
  Report& report_;
  const StageEnd& onStageEnd_;
  /// `slimmed_`, imported and inferred.
  std::shared_ptr<Model> model_;
  Exemptions exemptions_;
  /// Only for fp16.
  std::optional<precision::Ranges> ranges_;
  std::optional<std::string> uncalibrated_;
};

}  // namespace

Skeleton changePrecision(Skeleton slimmed, NamedNodes kept, const Options& options, const CheckPlan& plan,
                         const Safeguard& safeguard, Report& report, const StageEnd& onStageEnd) {
  if (const std::string why = whyOpaque(slimmed); !why.empty()) throw Error(why);
  return PrecisionChange(std::move(slimmed), std::move(kept), options, plan, safeguard, report, onStageEnd).run();
}

}  // namespace onnxslim
