#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnxslim/check.hpp"
#include "onnxslim/cost.hpp"
#include "onnxslim/precision.hpp"
#include "onnxslim/quantize.hpp"

namespace onnxslim {

/// An input or output of a model.
struct PortSummary {
  /// A size, or the name of a dynamic dim, which may be empty.
  using Axis = std::variant<int64_t, std::string>;

  std::string name;
  std::string type;
  /// Absent where the file states no rank.
  std::optional<std::vector<Axis>> shape;

  bool operator==(const PortSummary&) const = default;
};

/// An initializer, or a tensor that a node holds.
struct TensorSummary {
  std::string name;
  std::string type;
  std::vector<int64_t> shape;
  uint64_t bytes = 0;
};

struct NodeSummary {
  std::string name;
  std::string op;
  std::vector<PortSummary> outputs;
};

/// A release of ONNX Runtime before which a model fails, or gives wrong results.
struct RuntimeNeed {
  /// As in "1.21.1".
  std::string version;
  /// What in the model asks for it, as in "opset 21". Empty if nothing asks for more than the oldest release on record.
  std::string cause;
};

/// What a model file holds.
struct ModelSummary {
  /// Empty for a result that was not written.
  std::filesystem::path path;
  /// Its path below the folder that was given, or else its file name. A baseline's models are found by it.
  std::string name;
  /// On disk, data files included.
  uint64_t bytes = 0;
  /// In a baseline: its report lists it as a variant of another model.
  bool isVariant = false;

  /// Subgraphs, local functions and Constant nodes count too.
  uint64_t nodes = 0;
  std::map<std::string, uint64_t> ops;
  /// `ops` with the domain in front of each type, as in "ai.onnx.Relu".
  std::map<std::string, uint64_t> opsWithDomains;
  /// By domain; the default domain is "ai.onnx".
  std::map<std::string, int64_t> opsets;
  /// Absent if the model's opset or IR version is newer than any release on record.
  std::optional<RuntimeNeed> oldestOnnxRuntime;

  std::vector<PortSummary> inputs;
  std::vector<PortSummary> outputs;
  /// At most ten, the largest first.
  std::vector<TensorSummary> largestTensors;
  /// Present if it was asked for.
  std::optional<CostReport> cost;
};

/// A place where a rule recognized its pattern and still left it alone.
struct NearMiss {
  std::string node;
  std::string rule;
  std::string reason;
};

struct StageTime {
  std::string name;
  double seconds = 0;
};

/// What a result still holds that the target's converter is known not to take.
struct Obstacles {
  /// The release that this is known of, as in "tract 0.23".
  std::string consumer;
  /// How many nodes there are of each kind, as in "Loop" or "Transpose with more than 5 axes". Safe to print.
  std::map<std::string, uint64_t> nodes;
};

/// How long ONNX Runtime takes for one sample, on one thread of this machine. Its text is safe to print.
struct Latency {
  /// Why the models were not timed. The other fields mean nothing then.
  std::string whyUntimed;
  /// The shapes of the sample.
  std::string inputs;
  double secondsBefore = 0;
  double secondsAfter = 0;
  /// The median over pairs of runs, after to before.
  double ratio = 1;

  /// By more than noise explains.
  bool isSlower() const { return ratio > 1.1 && secondsAfter - secondsBefore > kLeastGap; }
  static constexpr double kLeastGap = 1e-4;
};

/// What one run did. Names from the model stand in the summaries as they are; all other text is safe to print.
struct Report {
  ModelSummary before;
  ModelSummary after;
  /// How often each rule fired.
  std::map<std::string, uint64_t> rewrites;
  std::vector<NearMiss> nearMisses;
  /// Fusions that need an operator which the target lacks, by that operator.
  std::map<std::string, uint64_t> missedFusions;
  /// Present if the target is a converter.
  std::optional<Obstacles> obstacles;
  /// What a conversion to fp16 left in fp32.
  std::vector<KeptNode> keptFp32;
  /// Present if quantizing was asked for.
  std::optional<QuantizeReport> quantization;
  /// Present if the result was checked.
  std::optional<CheckReport> check;
  /// Both are present if a lossy result was run. The loss is against the slimmed model.
  std::optional<CheckReport> loss;
  std::optional<Latency> latency;
  /// What was done to the slimmed model for each variant. Their warnings are among this report's too.
  std::vector<Report> variants;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::vector<StageTime> stages;
  double seconds = 0;
};

/// The verdict of one gate on one model.
struct GateResult {
  /// "max-size", "max-nodes", "max-macs", "forbid-op", "baseline" or "fit-size".
  std::string gate;
  /// The model's `name`.
  std::string model;
  bool passed = true;
  /// What was measured, against what. Safe to print.
  std::string message;
};

/// A file on which the work could not be done.
struct Failure {
  enum class Kind : uint8_t { Input, Check, Usage };

  Kind kind = Kind::Input;
  std::filesystem::path path;
  /// Safe to print.
  std::string message;
};

/// All that came of one command.
struct Outcome {
  std::vector<Report> runs;
  std::vector<ModelSummary> inspected;
  std::vector<GateResult> gates;
  std::vector<Failure> failures;
  /// Those that belong to no single run. Safe to print.
  std::vector<std::string> warnings;
  /// By their paths below the input folder: the files that a folder run copied, and the hidden entries that it did not.
  std::vector<std::string> copied;
  std::vector<std::string> leftBehind;
};

/// The `schema` of the JSON report. Every later release reads the reports of this one.
constexpr int kReportSchema = 1;

/// The JSON report, in ASCII. docs/reports.md lists its keys.
std::string formatJson(const Outcome& outcome);
/// GitHub's Markdown, for a pull request or a job summary.
std::string formatMarkdown(const Outcome& outcome);
/// A CSV row for each output of each node.
std::string formatNodeCsv(const std::vector<NodeSummary>& nodes);

/// Each model's interface and largest tensors, then the operators of all side by side.
std::string formatInspection(const std::vector<ModelSummary>& models, bool color = false);
/// One row for each run, and their sum.
std::string formatRuns(const std::vector<Report>& runs, bool color = false);
/// The before/after table. With `color` it holds ANSI escapes.
std::string formatTable(const Report& report, bool color = false);
/// The bytes, the loss and the latency of a result and its variants.
std::string formatLoss(const Report& report, bool color = false);
/// The rewrites of each rule and the time of each stage.
std::string formatDetails(const Report& report);
/// The near misses, grouped by rule and reason, with a count and an example.
std::string formatNearMisses(const Report& report);

}  // namespace onnxslim
