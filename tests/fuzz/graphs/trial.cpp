#include "graphs/trial.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <set>

#include "check/bisect.hpp"
#include "check/difference.hpp"
#include "graphs/random_graph.hpp"
#include "graphs/variants.hpp"
#include "io/reader.hpp"
#include "io/writer.hpp"
#include "pipeline/steps.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "rewrite/objections.hpp"
#include "support/loadings.hpp"
#include "support/text_model.hpp"
#include "transforms/edit/edits.hpp"

namespace onnxslim::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr Tolerance kSingle{1e-3, 2e-4};
constexpr Tolerance kHalf{5e-2, 5e-2};
constexpr Tolerance kAnyFiniteNumber{0, std::numeric_limits<double>::max()};

bool hasShapes(const InputSet& inputs, const std::vector<InputShape>& shapes) {
  return std::ranges::all_of(shapes, [&](const InputShape& shape) {
    const Ints& dims = std::ranges::find(inputs, shape.name, &NamedTensor::name)->tensor.dims();
    return shape.dims == std::vector<InputShape::Axis>(dims.begin(), dims.end());
  });
}

/// The runtime's optimizer ends the process if it folds a Mod by zero, even in a branch that no input takes. It damages
/// its heap before it rejects a moved dequantized value that a subgraph reads. So a child tries such graphs first.
bool mayLoadAtDefaultLevel(const RandomGraph& graph, const fs::path& path) {
  const auto has = [&](std::string_view word) { return graph.text.find(word) != std::string::npos; };
  if (!has("Mod") && !(has("DequantizeLinear") && (has("If<") || has("Loop<")))) return true;
  const pid_t child = ::fork();
  if (child == 0) {
    ::close(STDERR_FILENO);  // a sanitizer would report the signal
    try {
      Session::ofFile(path, RuntimeLevel::Default);
    } catch (const RuntimeFailure&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) < 0) throw std::runtime_error("cannot start a process");
  return status == 0;
}

/// The inputs on which the manual lets a target's result fail.
bool mayRefuse(const Profile& target, const Sample& sample, std::string_view message) {
  if (target.wantsGenAiConfig && message.find("batch_size must be 1") != std::string_view::npos) return true;
  // Without value_info, ONNX Runtime goes by the ports' names, as that converter does.
  return sample.splitsNamesakes && (target.mayDemandEqualSizes || !target.readsDynamicValueInfo);
}

class Original {
 public:
  Original(const RandomGraph& graph, fs::path path)
      : graph_(graph), path_(std::move(path)), tolerance_(graph.usesHalf ? kHalf : kSingle) {
    test::writeText(path_, graph.text);
    for (const PortSummary& output : summarize(readModel(path_).skeleton).outputs) outputs_.push_back(output.name);
    try {
      const Session session = Session::ofFile(path_);
      for (const InputSet& inputs : graph.inputSets)
        addSample(session, inputs, inputs.size() > 1 && &inputs == &graph.inputSets.back());
      if (!samples_.empty() && mayLoadAtDefaultLevel(graph, path_)) findSurvivors();
    } catch (const RuntimeFailure& failure) {
      refusal_ = failure.what();
    }
  }

  const RandomGraph& graph() const { return graph_; }
  const fs::path& path() const { return path_; }
  std::string refusal() const { return samples_.empty() ? refusal_ : ""; }
  bool survivesDefaultLevel() const { return !survivors_.empty(); }
  const InputSet& someInputs(uint64_t seed) const { return samples_[seed % samples_.size()].inputs; }

  /// For a result that was slimmed with these options, and is loaded at this level.
  std::string mismatchOf(const std::function<Session()>& load, RuntimeLevel level, const Options& options) const {
    const Tolerance tolerance = toleranceUnder(options);
    std::vector<Sample> samples = level == RuntimeLevel::Default ? survivors_ : samples_;
    std::erase_if(samples, [&](const Sample& sample) { return !hasShapes(sample.inputs, options.edits.inputShapes); });
    if (samples.empty()) return {};
    try {
      const Session session = load();
      for (const Sample& sample : samples) {
        const std::string mismatch = mismatchOn(sample, session, tolerance, profileOf(options.target));
        if (!mismatch.empty()) return mismatch + ", on " + describe(sample.inputs);
      }
    } catch (const RuntimeFailure& failure) {
      return failure.what() + std::string(", on loading");
    }
    return {};
  }

 private:
  Tolerance toleranceUnder(const Options& options) const {
    const bool quantizes = options.quantize.isWanted();
    if (!quantizes && options.precision.type != Precision::Fp16) return tolerance_;
    return graph_.needsPrecision || (quantizes && options.quantize.type != Quantization::Q8) ? kAnyFiniteNumber : kHalf;
  }

  std::string mismatchOn(const Sample& sample, const Session& session, const Tolerance& tolerance,
                         const Profile& target = profileOf(Target::Onnx)) const {
    try {
      const Outputs outputs = session.run(sample.inputs, outputs_);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const std::string complaint = differenceOf(sample.outputs[i], outputs[i], tolerance).complaint;
        if (!complaint.empty()) return outputs_[i] + " " + complaint;
      }
    } catch (const RuntimeFailure& failure) {
      return mayRefuse(target, sample, failure.what()) ? "" : failure.what();
    }
    return {};
  }

  /// Equal results are owed only where the numbers stay finite.
  void addSample(const Session& session, const InputSet& inputs, bool splitsNamesakes) {
    const auto isFinite = [](const std::vector<Tensor>& output) {
      return differenceOf(output, output, {}).compared == static_cast<uint64_t>(output.at(0).count());
    };
    try {
      Outputs outputs = session.run(inputs, outputs_);
      if (std::ranges::all_of(outputs, isFinite)) samples_.push_back({inputs, std::move(outputs), splitsNamesakes});
    } catch (const RuntimeFailure& failure) {
      refusal_ = failure.what();
    }
  }

  void findSurvivors() {
    const Session session = Session::ofFile(path_, RuntimeLevel::Default);
    std::ranges::copy_if(samples_, std::back_inserter(survivors_),
                         [&](const Sample& sample) { return mismatchOn(sample, session, tolerance_).empty(); });
  }

  RandomGraph graph_;
  fs::path path_;
  Tolerance tolerance_;
  std::vector<std::string> outputs_;
  std::vector<Sample> samples_;
  /// Those whose results it also gives at the runtime's default level.
  std::vector<Sample> survivors_;
  std::string refusal_ = "its results are not finite";
};

std::string blame(const Original& original, const Options& options, RuntimeLevel level) {
  const Attempt attempt = [&](const Permit& permit) {
    const auto model = importModel(readModel(original.path()).skeleton, false).model;
    Report report;
    Stopwatch stopwatch(report);
    slimModel(*model, options, report, stopwatch,
              [&](const Rule& rule, const Node& root) { return permit(rule.name, root); });
    return exportModel(*model, true);
  };
  const Judge judge = [&](const Skeleton& result) {
    const fs::path file = original.path().parent_path() / "attempt.onnx";
    writeModel(result, readModel(original.path()).files, file, {});
    return CheckReport{original.mismatchOf([&] { return Session::ofFile(file, level); }, level, options)};
  };
  try {
    Watch watch;
    const auto faults = slimUntilPassing(attempt, judge, watch).report.leftOut;
    return faults.empty() ? "a step after the rules" : faults[0].rule + " at " + faults[0].node;
  } catch (const CheckFailure&) {
    return "no rule";
  }
}

/// Fixed input shapes alone, with no rewrite, can be what makes the runtime's optimizer go wrong.
bool optimizerFailsOnGivenShapes(const Original& original, const Options& options) {
  if (options.edits.inputShapes.empty()) return false;
  const auto model = importModel(readModel(original.path()).skeleton, false).model;
  for (const Transform& edit : editsBeforePasses(options.edits)) applyTransform(edit, *model);
  const fs::path file = original.path().parent_path() / "edited.onnx";
  writeModel(exportModel(*model, false), readModel(original.path()).files, file, {});
  const auto matches = [&](RuntimeLevel level) {
    return original.mismatchOf([&] { return Session::ofFile(file, level); }, level, options).empty();
  };
  return matches(RuntimeLevel::Unoptimized) &&
         !(mayLoadAtDefaultLevel(original.graph(), file) && matches(RuntimeLevel::Default));
}

std::string mismatchOnLoading(const fs::path& result, const Options& options, const Original& original) {
  // A converter's file need not suit the runtime's optimizer.
  const bool isForRuntime = profileOf(options.target).takenOps.empty();
  for (const test::Loading& loading : test::loadingsOf(result, isForRuntime && original.survivesDefaultLevel())) {
    const std::string mismatch = original.mismatchOf([&] { return loading.open(); }, loading.level, options);
    if (mismatch.empty() || (loading.level == RuntimeLevel::Default && optimizerFailsOnGivenShapes(original, options)))
      continue;
    return blame(original, options, loading.level) + ", " + loading.label + ": " + mismatch;
  }
  return {};
}

/// `compared` holds the files that have matched on all inputs at the full precision. They need not be run again.
std::string faultUnder(const Options& options, const Original& original, bool isValid, std::set<std::string>& compared,
                       Trial& trial) {
  const fs::path result = original.path().parent_path() / "slim.onnx";
  fs::remove(result);
  Report report;
  try {
    report = slim(original.path(), result, options);
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    const bool isOpsetRefused =
        options.opset && (message.starts_with("cannot raise") || message.starts_with("cannot lower") ||
                          message.find("and --opset asks for") != std::string_view::npos);
    const bool isUnmeasurable = message.find("its loss cannot be measured") != std::string_view::npos;
    return isOpsetRefused || isUnmeasurable ? "" : std::string("slimming fails: ") + error.what();
  }
  for (const auto& [rule, count] : report.rewrites) trial.rewrites[rule] += count;
  if (std::string bytes = test::readFile(result); !compared.contains(bytes)) {
    Options taken = options;  // a result in which every weight stayed float is held to the full precision
    if (!report.quantization || report.quantization->quantized.empty()) taken.quantize = {};
    if (std::string mismatch = mismatchOnLoading(result, taken, original); !mismatch.empty()) return mismatch;
    if (options.edits.inputShapes.empty() && options.precision.type != Precision::Fp16 &&
        options.target == Target::Onnx && !options.quantize.isWanted())
      compared.insert(std::move(bytes));
  }
  for (const NearMiss& miss : report.nearMisses) {
    if (miss.reason.starts_with(kContradiction)) return miss.rule + " at " + miss.node + ": " + miss.reason;
  }
  // That it could not compare an output, or found no weight to quantize.
  const bool mayWarn = options.precision.type == Precision::Fp16 || options.quantize.isWanted();
  if (!report.warnings.empty() && !mayWarn) return report.warnings[0];
  const std::string complaint = isValid ? test::checkerComplaint(result) : "";
  return complaint.empty() ? "" : "ONNX's checker objects: " + complaint;
}

}  // namespace

Trial tryRandomGraph(uint64_t seed, const fs::path& folder, const std::function<void()>& onSlimming) {
  const Original original(makeRandomGraph(seed), folder / "raw.onnx");
  Trial trial{original.refusal()};
  if (!trial.refusal.empty()) return trial;
  const bool isValid = test::checkerComplaint(original.path()).empty();
  onSlimming();
  std::set<std::string> compared;
  for (const auto& [flags, options] : variantsFor(seed, original.someInputs(seed))) {
    const std::string fault = faultUnder(options, original, isValid, compared, trial);
    if (fault.empty()) continue;
    trial.fault = fault + "\n  with " + flags;
    break;
  }
  return trial;
}

}  // namespace onnxslim::fuzz
