#include "graphs/trial.hpp"

#include <algorithm>

#include "check/bisect.hpp"
#include "check/load.hpp"
#include "graphs/random_graph.hpp"
#include "io/reader.hpp"
#include "pipeline/run_passes.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/text_model.hpp"

namespace onnxslim::fuzz {
namespace {

namespace fs = std::filesystem;

class Original {
 public:
  Original(const RandomGraph& graph, fs::path path) : path_(std::move(path)) {
    test::writeText(path_, graph.text);
    for (const PortSummary& output : summarize(readModel(path_).skeleton).outputs) outputs_.push_back(output.name);
    try {
      const Session session = Session::ofFile(path_);
      for (const InputSet& inputs : graph.inputSets) addSample(session, inputs);
    } catch (const RuntimeFailure& failure) {
      refusal_ = failure.what();
    }
  }

  const fs::path& path() const { return path_; }
  std::string refusal() const { return samples_.empty() ? refusal_ : ""; }

  std::string mismatchOf(const std::function<Session()>& load) const {
    constexpr Tolerance kTolerance{1e-3, 2e-4};
    std::string inputs = "loading";
    try {
      const Session session = load();
      for (const Sample& sample : samples_) {
        inputs = describe(sample.inputs);
        const Outputs outputs = session.run(sample.inputs, outputs_);
        for (size_t i = 0; i < outputs.size(); ++i) {
          const std::string complaint = differenceOf(sample.outputs[i], outputs[i], kTolerance).complaint;
          if (!complaint.empty()) return outputs_[i] + " " + complaint + ", on " + inputs;
        }
      }
    } catch (const RuntimeFailure& failure) {
      return failure.what() + (", on " + inputs);
    }
    return {};
  }

 private:
  /// Equal results are owed only where the numbers stay finite.
  void addSample(const Session& session, const InputSet& inputs) {
    const auto isFinite = [](const std::vector<Tensor>& output) {
      return differenceOf(output, output, {}).compared == static_cast<uint64_t>(output.at(0).count());
    };
    try {
      Outputs outputs = session.run(inputs, outputs_);
      if (std::ranges::all_of(outputs, isFinite)) samples_.push_back({inputs, std::move(outputs)});
    } catch (const RuntimeFailure& failure) {
      refusal_ = failure.what();
    }
  }

  fs::path path_;
  std::vector<std::string> outputs_;
  std::vector<Sample> samples_;
  std::string refusal_ = "its results are not finite";
};

std::string blame(const Original& original, const Options& options) {
  const Attempt attempt = [&](const Permit& permit) {
    const auto model = importModel(readModel(original.path()).skeleton, false).model;
    Report report;
    Stopwatch stopwatch(report);
    runPasses(*model, options, report, stopwatch,
              [&](const Rule& rule, const Node& root) { return permit(rule.name, root); });
    return exportModel(*model, true);
  };
  const Judge judge = [&](const Skeleton& result) {
    return CheckReport{original.mismatchOf([&] { return loadSession(result); })};
  };
  try {
    const auto faults = slimUntilPassing(attempt, judge).report.leftOut;
    return faults.empty() ? "the writer" : faults[0].rule + " at " + faults[0].node;
  } catch (const CheckFailure&) {
    return "no rule";
  }
}

std::string faultUnder(const Options& options, const Original& original, bool isValid, Trial& trial) {
  const fs::path result = original.path().parent_path() / "slim.onnx";
  fs::remove(result);
  Report report;
  try {
    report = slim(original.path(), result, options);
  } catch (const std::exception& error) {
    const bool mayRefuse = options.opset && std::string_view(error.what()).starts_with("cannot raise");
    return mayRefuse ? "" : std::string("slimming fails: ") + error.what();
  }
  for (const auto& [rule, count] : report.rewrites) trial.rewrites[rule] += count;
  const std::string mismatch = original.mismatchOf([&] { return Session::ofFile(result); });
  if (!mismatch.empty()) return blame(original, options) + ": " + mismatch;
  if (!report.warnings.empty()) return report.warnings[0];
  const std::string complaint = isValid ? test::checkerComplaint(result) : "";
  return complaint.empty() ? "" : "ONNX's checker objects: " + complaint;
}

}  // namespace

Trial tryRandomGraph(uint64_t seed, const fs::path& folder, const std::function<void()>& onSlimming) {
  const Original original(makeRandomGraph(seed), folder / "raw.onnx");
  Trial trial{original.refusal()};
  if (!trial.refusal.empty()) return trial;
  const bool isValid = test::checkerComplaint(original.path()).empty();
  if (onSlimming) onSlimming();
  const std::pair<const char*, Options> targets[] = {
      {"--target onnx", {.verifyPasses = true}},
      {"--target onnxruntime", {.target = Target::OnnxRuntime, .verifyPasses = true}},
      {"--opset 23", {.opset = 23, .verifyPasses = true}},
  };
  for (const auto& [flags, options] : targets) {
    const std::string fault = faultUnder(options, original, isValid, trial);
    if (fault.empty()) continue;
    trial.fault = std::string(flags) + ": " + fault;
    break;
  }
  return trial;
}

}  // namespace onnxslim::fuzz
