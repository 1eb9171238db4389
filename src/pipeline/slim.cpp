#include "pipeline/slim.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "pipeline/branch.hpp"
#include "pipeline/checked.hpp"
#include "pipeline/image_config.hpp"
#include "pipeline/inspect.hpp"
#include "pipeline/replacing.hpp"
#include "pipeline/shared_data.hpp"
#include "pipeline/steps.hpp"
#include "pipeline/variants.hpp"
#include "platform/pending_file.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "proto/metadata.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "transforms/decompose/spell_out.hpp"
#include "transforms/edit/edits.hpp"
#include "transforms/precision/bfloat16.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// One model's way from the input file to the output file.
class Run {
 public:
  Run(const fs::path& input, const std::optional<fs::path>& output, const Options& options)
      : input_(input), output_(output), options_(options) {}

  Report perform(const Store& store) {
    Skeleton model = read();
    trunk_.exported = checksSlimming(options_) ? optimizeAndCheck(model) : optimize(std::move(model), {});
    const Skeleton result = branches_.branch(options_, destination(), report_);
    describeResult(result, destination(), report_);
    std::vector<ModelOutput> outputs;
    for (const Variant variant : variantsOf(options_))
      outputs.push_back({makeVariant(variant), destination(variant).path, destination(variant).options});
    outputs.push_back({result, destination().path, destination().options});
    const std::vector<WriteResult> written = output_ ? store(std::move(outputs), files_) : measure(outputs);
    for (size_t i = 0; i < report_.variants.size(); ++i) enter(written[i], report_.variants[i]);
    enter(written.back(), report_);
    if (output_ && !written.back().isWritten)
      report_.warnings.push_back(quote(input_.string()) + " is left as it is, since the result misses --fit-size");
    stopwatch_.lap("write");
    return std::move(report_);
  }

 private:
  Destination destination() const {
    return {output_.value_or(input_),
            {.forceExternalData = options_.saveAsExternalData,
             .isForTransformersJs = profileOf(options_.target).loadsWebFolders,
             .force = options_.force,
             .mostBytesInPlace = options_.quantize.fitSize}};
  }

  Destination destination(Variant variant) const {
    return {variantPath(destination().path, variant),
            {.forceExternalData = options_.saveAsExternalData, .isForTransformersJs = true, .force = options_.force}};
  }

  void requireDestinations() const {
    requireWritable(*output_, files_);
    for (const Variant variant : options_.variants) {
      const fs::path path = destination(variant).path;
      if (isSamePlace(path, input_))
        throw Error("cannot write the variant " + quote(path.string()) + ": it would replace the input");
      requireWritable(path, files_);
    }
    requireOnlyResultsReplaced(report_.before, *output_, options_);
  }

  /// Also refuses, before any work is done, a run that cannot give what was asked for.
  Skeleton read() {
    LoadedModel loaded = readModel(input_);
    files_ = std::move(loaded.files);
    report_.before = describeModel(loaded.skeleton, input_, options_.cost);
    report_.before.bytes = files_.bytes();
    if (output_) requireDestinations();
    if (options_.cost) stopwatch_.lap("analyze");
    const auto& opsets = report_.before.opsets;
    const auto opset = static_cast<int>(opsets.contains("ai.onnx") ? opsets.at("ai.onnx") : 0);
    if (const std::string why = whyOpaque(loaded.skeleton); !why.empty() && asksForChange(options_, opset))
      throw Error(cannot("change", input_) + " as asked, only copy it: " + why);
    editMetadata(loaded.skeleton);
    return std::move(loaded.skeleton);
  }

  /// This comes first, so that every step that measures the model counts the bytes that will be written.
  void editMetadata(Skeleton& model) const {
    if (options_.edits.stripMetadata) {
      dropAllMetadata(model);
    } else if (!options_.edits.keepMetadata) {
      dropExportTraces(model);
    }
    // What is slimmed in place may be the only copy of the user's model, which no later run may take for a result.
    if (!output_ || !replacesInput(*output_, files_)) stampAsResult(model, options_);
  }

  Skeleton optimize(Skeleton original, const Rewriter::Filter& filter) {
    if (const std::string why = whyOpaque(original); !why.empty()) {
      report_.warnings.push_back(quote(input_.string()) + " is copied without slimming: " + why);
      return original;
    }
    trunk_.model = importGraph(std::move(original), report_);
    trunk_.keptInFp32 = NamedNodes(options_.precision.keepFp32, *trunk_.model);
    trunk_.keptFloat = NamedNodes(options_.quantize.keepFloat, *trunk_.model);
    stopwatch_.lap("read");
    slimModel(*trunk_.model, options_, report_, stopwatch_, filter);
    return exportResult(*trunk_.model, options_);
  }

  /// The result is compared with the file itself, unless an edit gives it another interface or widens its bf16.
  Skeleton optimizeAndCheck(const Skeleton& original) {
    const Optimizer afresh = [&](const Rewriter::Filter& filter) { return optimize(deepCopy(original), filter); };
    CheckPlan plan = planFor(options_, watch_, files_, destination().options);
    const bool hasLaterStep = options_.precision.type != Precision::Unchanged || options_.quantize.isWanted();
    if (hasLaterStep) plan.storage = leanStorage;
    if (hasLaterStep || !options_.variants.empty()) plan.options.minCosine.reset();  // it is meant for them
    const std::optional<Skeleton> edited = onlyEdited(original);
    return optimizeChecked(edited.value_or(original), edited ? fs::path() : input_, plan, afresh, report_, stopwatch_);
  }

  std::optional<Skeleton> onlyEdited(const Skeleton& original) {
    const Steps edits = editSteps(options_, input_);
    if (edits.empty()) return std::nullopt;
    Report discarded;  // `optimize` gives the same notes
    const std::unique_ptr<Model> model = importGraph(deepCopy(original), discarded);
    const bool widens = options_.precision.type != Precision::Unchanged && usesBfloat16(*model);
    if (!widens && !changesInterface(options_.edits)) return std::nullopt;
    runSteps(edits, *model, options_, discarded, stopwatch_);
    return exportModel(*model, false);
  }

  std::unique_ptr<Model> importGraph(Skeleton skeleton, Report& report) const {
    ImportResult imported = withContext(cannot("load", input_),
                                        [&] { return importModel(std::move(skeleton), options_.mutableInitializers); });
    if (imported.frozenInputs > 0) {
      report.notes.push_back("Initializers that were also listed as inputs are now constants (" +
                             std::to_string(imported.frozenInputs) + "); --mutable-initializer keeps them.");
    }
    return std::move(imported.model);
  }

  Skeleton makeVariant(Variant variant) {
    Report report{.before = report_.before};
    const Options options = optionsFor(variant, options_);
    Skeleton model = deepCopy(branches_.branch(options, destination(variant), report));
    setResultStamp(model, nameOf(variant));
    describeResult(model, destination(variant), report);
    for (const std::string& warning : report.warnings)
      report_.warnings.push_back("for " + std::string(nameOf(variant)) + ", " + warning);
    report_.variants.push_back(std::move(report));
    return model;
  }

  void describeResult(const Skeleton& result, const Destination& destination, Report& report) {
    std::optional<CostOptions> cost = options_.cost;
    // An input's shape also sizes the dims of the same name elsewhere, and the result may have lost that name.
    if (cost) std::ranges::copy(report.before.cost->givenDims, std::back_inserter(cost->dims));
    if (cost && (!options_.edits.renames.empty() || !options_.edits.fixedInputs.empty()))
      cost->inputShapes.clear();  // the result has those shapes, but not all of those names
    report.after = describeModel(result, destination.path, cost);
    report.obstacles = obstaclesIn(result);
    if (cost) stopwatch_.lap("analyze");
  }

  std::optional<Obstacles> obstaclesIn(const Skeleton& result) const {
    const Profile& target = profileOf(options_.target);
    if (target.consumer.empty() || !whyOpaque(result).empty()) return std::nullopt;
    const std::unique_ptr<Model> model = importModel(deepCopy(result), true).model;
    completeFacts(*model);
    return findObstacles(*model, target);
  }

  std::vector<WriteResult> measure(const std::vector<ModelOutput>& outputs) const {
    std::vector<WriteResult> sizes;
    for (const ModelOutput& output : outputs)
      sizes.push_back({measureModel(output.skeleton, files_, output.path, output.options)});
    return sizes;
  }

  static void enter(const WriteResult& written, Report& report) {
    report.after.bytes = written.bytes;
    if (!written.isWritten) {
      report.after.path.clear();
    } else if (!written.orphans.empty()) {
      report.notes.push_back("The model no longer uses " + quote(written.orphans.front()) +
                             (written.orphans.size() > 1 ? " or its other old data files." : "."));
    }
  }

  const fs::path& input_;
  const std::optional<fs::path>& output_;
  const Options& options_;
  Report report_;
  Stopwatch stopwatch_{report_};
  Watch watch_{input_, options_.check.value_or(CheckOptions()).timeoutSeconds, options_.onStatus};
  ModelFiles files_;
  Trunk trunk_;
  LossyBranches branches_{trunk_, files_, watch_, stopwatch_};
};

}  // namespace

Report slimWith(const fs::path& input, const std::optional<fs::path>& output, const Options& options,
                const Store& store) {
  Options settled = options;
  settled.precision.keepIoTypes |=
      options.precision.type == Precision::Fp16 && profileOf(options.target).loadsWebFolders;
  if (options.edits.imageInput) settled.edits.imageInput = withImageConfig(*options.edits.imageInput, input);
  if (options.check) settled.check = withImageConfig(*options.check, input);
  if (options.edits.imageInput && options.check) settled.check->image.isBgr = false;  // the model now takes RGB
  Report report = Run(input, output, settled).perform(store);
  if (options.check) std::ranges::move(notesOnSamples(*settled.check), std::back_inserter(report.notes));
  return report;
}

Report slim(const fs::path& input, const fs::path& output, const Options& options) {
  return slimWith(input, output, options, [&](std::vector<ModelOutput> outputs, const ModelFiles& files) {
    std::map<fs::path, DataReaders> neighbors;  // by output, once they are needed
    for (ModelOutput& each : outputs) {
      each.options.onProgress = options.onProgress;
      each.options.otherReaderOf = [&neighbors, &files, path = each.path](const fs::path& entry) {
        if (!neighbors.contains(path)) neighbors[path] = neighborsOf(path, files);
        return neighbors[path].readerOf(entry);
      };
    }
    return writeModels(outputs, files);
  });
}

Report dryRun(const fs::path& input, const Options& options) { return slimWith(input, std::nullopt, options, {}); }

void removeTemporaryFiles() noexcept { removeTemporaryNames(); }

std::string_view version() { return ONNXSLIM_VERSION; }

}  // namespace onnxslim
