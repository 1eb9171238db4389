#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "onnxslim/error.hpp"
#include "onnxslim/report.hpp"

namespace onnxslim {

/// Where the result has to run.
enum class Target : uint8_t {
  /// In any consumer of the model's opset: only standard operators are added.
  Onnx,
  /// In ONNX Runtime: com.microsoft operators may be added, and the opset rises as far as 18 if a fusion needs it.
  OnnxRuntime,
  /// The same, and a language model also gets GroupQueryAttention, which narrows the inputs that it takes.
  OnnxRuntimeGenAi,
  /// In one of these converters: nothing is added that it lacks, and what it lacks is spelled out where that is
  /// possible.
  Tract,
  Mnn,
  Ncnn,
  OpenCv,
  OpenVino,
  TensorRt,
  /// In Transformers.js 3 and 4. A folder run also lays its output out for that library.
  TransformersJs,
};

/// What --target takes, the default first.
std::vector<std::string> targetNames();
/// Throws an Error that lists the names.
Target targetNamed(std::string_view name);

struct Options {
  Target target = Target::Onnx;
  /// Raises or lowers the model to this opset. `slim` throws if that cannot be done.
  std::optional<int> opset;
  /// As in `Gates::forbiddenOps`. No rule adds one, and those that are there are spelled out where that is possible.
  /// The gate finds any that remain.
  std::vector<std::string> forbiddenOps;

  /// Keeps initializers that are also listed as inputs overridable, in place of treating them as constants.
  bool mutableInitializers = false;
  /// Folds every result up to this many bytes. Without it, folds may make the file only a little larger.
  std::optional<uint64_t> sizeThreshold;
  /// Rules to leave out, by the names that `rulesNamed` takes.
  std::vector<std::string> skip;
  /// Without it, the rules that replace shape arithmetic are left out, and no value_info is written.
  bool inferShapes = true;

  Edits edits;
  PrecisionOptions precision;
  QuantizeOptions quantize;
  /// Each is made from the slimmed model, and written beside it. Their inputs and outputs keep their types.
  std::vector<Variant> variants;
  /// A lossy result is run before it is written, and its worst layers get safer forms until its loss is within the
  /// limits. With this, nothing is run or measured, and the bytes are the same on any machine.
  bool noRun = false;

  /// Compares the result with the original before it is written, and leaves out the rewrites that make them differ.
  std::optional<CheckOptions> check;
  /// Adds the cost to both summaries.
  std::optional<CostOptions> cost;

  /// Writes the weights to a data file even if the model would fit in one file.
  bool saveAsExternalData = false;
  /// Also replaces files that are neither the input, nor empty, nor earlier results.
  bool force = false;

  /// Checks the graph's invariants after each pass, which is slow. Debug builds always do.
  bool verifyPasses = false;
  /// Makes no more rewrites than this, apart from those that keep the result loadable.
  std::optional<uint64_t> stopAfter;
  /// Gets a description of each rewrite as it is made, and then the graph as text. The wording may change.
  std::function<void(const std::string& lines)> onTrace;
  /// Called now and then while the output is written.
  std::function<void(uint64_t doneBytes, uint64_t totalBytes)> onProgress;
  /// In a folder run, several threads may call it.
  StatusHandler onStatus;
};

/// Slims the model at `input` into `output`, which may be the same path.
/// Throws Error on bad input or an I/O failure, and CheckFailure if no result passes; `output` is then as it was.
/// In place, a result that misses `quantize.fitSize` is not written, and has no path in the report.
Report slim(const std::filesystem::path& input, const std::filesystem::path& output, const Options& options = {});

/// Reports what `slim` would make of the model, and writes nothing.
Report dryRun(const std::filesystem::path& input, const Options& options = {});

/// What `compare` finds, as the report of a run that made `other` of `original`: with the sizes, the loss and the
/// latency. Throws as `compare` does.
Report compareModels(const std::filesystem::path& original, const std::filesystem::path& other,
                     const CheckOptions& options = {}, const std::optional<CostOptions>& cost = std::nullopt,
                     const StatusHandler& onStatus = {});

/// Slims every model below a folder into the same place below `output`, and copies the other files. Hidden entries
/// are left behind. The same folder twice means in place, and no output a dry run. A dim or an input shape applies to
/// the models that have it.
/// `jobs` models are slimmed at a time, or one for each core. `onProgress` may be called from several threads.
/// A file that fails stops no other and is listed in the outcome; it throws Error only if it cannot start.
Outcome slimFolder(const std::filesystem::path& input, const std::optional<std::filesystem::path>& output,
                   const Options& options = {}, unsigned jobs = 0);

/// The .onnx files below a folder that are not hidden, sorted. Throws Error if there is none.
std::vector<std::filesystem::path> findModels(const std::filesystem::path& folder);

/// The files of external data that a model reads, and the symlinks through which it reads them, sorted.
/// Throws Error on bad input.
std::vector<std::filesystem::path> findDataFiles(const std::filesystem::path& model);

/// Describes a model without reading its weights. Throws Error on bad input.
ModelSummary inspect(const std::filesystem::path& model, const std::optional<CostOptions>& cost = std::nullopt);

/// The same for each of these models, and each model below these folders. Those that fail are listed in the outcome.
Outcome inspectAll(const std::vector<std::filesystem::path>& paths,
                   const std::optional<CostOptions>& cost = std::nullopt);

/// Every node but the constants, subgraphs included, with the inferred types of its outputs.
std::vector<NodeSummary> listNodes(const std::filesystem::path& model);

struct RuleInfo {
  std::string name;
  /// One of onnxslim's five optimizations.
  std::string group;
  /// The patterns of onnxslim whose work it does.
  std::vector<std::string> aliases;
};

/// Every rule, in the order of its first turn.
std::vector<RuleInfo> listRules();

/// The rules that a rule's name, a group or an alias stands for. Throws an Error that offers the nearest names.
std::vector<std::string> rulesNamed(std::string_view name);

/// Deletes the half-written files of every running `slim`. Safe to call from a signal handler.
void removeTemporaryFiles() noexcept;

std::string_view version();

}  // namespace onnxslim
