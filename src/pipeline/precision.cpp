#include "pipeline/precision.hpp"

#include "io/reader.hpp"
#include "proto/export.hpp"
#include "support/text.hpp"
#include "transforms/edit/edit_steps.hpp"
#include "transforms/precision/steps.hpp"

namespace onnxslim {
namespace {

using precision::Exemptions;
using precision::Outcome;

std::string counted(size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

struct Converted {
  Skeleton skeleton;
  Outcome outcome;
};

class PrecisionStage {
 public:
  PrecisionStage(Skeleton slimmed, const Options& options, Report& report, Stopwatch& stopwatch)
      : slimmed_(std::move(slimmed)), options_(options), report_(report), stopwatch_(stopwatch) {}

  Skeleton run() {
    prepare();
    Converted result = convert({});
    if (options_.check) result = checked(std::move(result));
    describe(result.outcome);
    return std::move(result.skeleton);
  }

 private:
  bool halves() const { return options_.precision.type == Precision::Fp16; }
  std::string label() const { return quote(report_.before.path.native()); }
  std::unique_ptr<Model> import() const { return importInferred(slimmed_, options_.mutableInitializers); }

  void prepare() {
    std::unique_ptr<Model> model = import();
    if (!model->functions.empty()) {
      inlineFunctions(*model);
      slimmed_ = exportModel(*model, options_.inferShapes);
      model = import();
      report_.notes.emplace_back("Local functions are inlined, since each call may need other types.");
    }
    findExemptions(*model);
    if (!halves()) return;
    ranges_.emplace(*model);
    uncalibrated_ = calibrate(slimmed_, options_, *ranges_);
    stopwatch_.lap("calibrate");
  }

  void findExemptions(Model& model) {
    exemptions_.allPorts = options_.precision.keepIoTypes;
    for (const auto* endpoints : {&options_.edits.inputs, &options_.edits.outputs}) {
      for (const Endpoint& endpoint : *endpoints) {
        if (!endpoint.type.empty()) exemptions_.ports.insert(endpoint.name);
      }
    }
    if (!halves() || options_.precision.keepFp32.empty()) return;
    const std::unique_ptr<Model> original = importInferred(readModel(report_.before.path).skeleton, false);
    for (const std::string& name : options_.precision.keepFp32) {
      const std::vector<uint32_t> nodes = findNodes(name, model, *original);
      if (nodes.empty()) report_.warnings.push_back("--keep-fp32: no node has the type or name " + quote(name));
      for (const uint32_t node : nodes) exemptions_.nodes.emplace(node, "--keep-fp32 names " + quote(name));
    }
  }

  Converted convert(const std::vector<uint32_t>& widened) const {
    Exemptions exemptions = exemptions_;
    for (const uint32_t node : widened) exemptions.nodes.emplace(node, "the check needs it");
    const std::unique_ptr<Model> model = import();
    Outcome outcome = ranges_ ? precision::convertToHalf(*model, *ranges_, exemptions)
                              : precision::convertToSingle(*model, exemptions);
    Converted result{exportModel(*model, options_.inferShapes), std::move(outcome)};
    stopwatch_.lap("convert");
    return result;
  }

  CheckReport judge(const Reference& reference, const Converted& candidate) const {
    CheckReport verdict = reference.judge(withHalfEmulated(candidate.skeleton));
    stopwatch_.lap("check");
    return verdict;
  }

  /// The slimmed model has passed the stricter check against the original, so it stands in for that.
  Converted checked(Converted result) {
    const Reference reference(slimmed_, {}, *options_.check, Comparison::AcrossPrecisions);
    CheckReport verdict = judge(reference, result);
    if (!verdict.passed()) {
      const std::string symptom = verdict.mismatch;
      const std::vector<uint32_t> nodes = std::move(result.outcome.converted);
      const auto passes = [&](const std::vector<uint32_t>& kept) {
        Converted candidate = convert(kept);
        CheckReport trial = judge(reference, candidate);
        if (!trial.passed()) return false;
        result = std::move(candidate);
        verdict = std::move(trial);
        return true;
      };
      if (!halves() || !passes(nodes)) throw CheckFailure(label() + " fails the check " + hopeless() + ": " + symptom);
      report_.warnings.push_back("the check kept " + counted(widenUntilPassing(nodes, passes).size(), "more node") +
                                 " in fp32: without that, " + symptom);
    }
    if (report_.check) verdict.leftOut = std::move(report_.check->leftOut);
    report_.check = std::move(verdict);
    return result;
  }

  std::string hopeless() const {
    if (!halves()) return "in fp32";
    return exemptions_.allPorts ? "in fp16" : "even with only its inputs and outputs in fp16 (see --keep-io-types)";
  }

  void describe(Outcome& outcome) const {
    const std::string from = halves() ? "fp32" : "fp16";
    std::string note =
        "Converted " + counted(outcome.convertedOperators, "node") + (halves() ? " to fp16" : " to fp32");
    note += ", with " + counted(outcome.casts, "new Cast") + "; " + std::to_string(outcome.keptNodes.size()) +
            " stayed " + from + (halves() && !outcome.keptNodes.empty() ? " (--explain says why)." : ".");
    report_.notes.push_back(std::move(note));
    for (const KeptNode& port : outcome.keptPorts) {
      report_.warnings.push_back("the input or output " + port.node + " stays " + from + ": " + port.reason);
    }
    if (uncalibrated_) {
      report_.warnings.push_back(label() + " could not be run for calibration, so only static rules guard it against " +
                                 "overflow in fp16: " + *uncalibrated_);
    } else if (outcome.unmeasured > 0) {
      report_.notes.push_back("Calibration did not reach " + counted(outcome.unmeasured, "node") +
                              ", which only static rules guard; --model-check-inputs gives other inputs.");
    }
    if (halves()) report_.keptFp32 = std::move(outcome.keptNodes);
  }

  Skeleton slimmed_;
  const Options& options_;
  Report& report_;
  Stopwatch& stopwatch_;
  Exemptions exemptions_;
  /// Only for fp16.
  std::optional<precision::Ranges> ranges_;
  std::optional<std::string> uncalibrated_;
};

}  // namespace

Skeleton convertPrecision(Skeleton slimmed, const Options& options, Report& report, Stopwatch& stopwatch) {
  if (options.precision.type == Precision::Unchanged) return slimmed;
  const std::string failure = "cannot convert " + quote(report.before.path.native()) + ": ";
  if (const std::string why = whyOpaque(slimmed); !why.empty()) throw Error(failure + why);
  try {
    return PrecisionStage(std::move(slimmed), options, report, stopwatch).run();
  } catch (const CheckFailure&) {
    throw;
  } catch (const Error& fault) {
    throw Error(failure + fault.what());
  }
}

}  // namespace onnxslim
