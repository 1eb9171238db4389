#include "pipeline/slim.hpp"

#include "pipeline/checked.hpp"
#include "pipeline/inspect.hpp"
#include "pipeline/run_passes.hpp"
#include "pipeline/shared_data.hpp"
#include "platform/pending_file.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "transforms/edit/edits.hpp"
#include "transforms/precision/bfloat16.hpp"
#include "transforms/precision/change_precision.hpp"
#include "transforms/quantize/quantize.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// Whether a copy of the model would not be what was asked for.
bool demandsChange(const Options& options, const ModelSummary& model) {
  const Edits& edits = options.edits;
  const auto opset = model.opsets.find("ai.onnx");
  return changesInterface(edits) || edits.dropUnusedInputs || edits.inlineFunctions || edits.stripMetadata ||
         options.precision.type != Precision::Unchanged || options.quantize.isWanted() ||
         (options.opset && (opset == model.opsets.end() || opset->second != *options.opset));
}

/// One model's way from the input file to the output file.
class Run {
 public:
  Run(const fs::path& input, const std::optional<fs::path>& output, const Options& options)
      : input_(input), output_(output), options_(options) {}

  Report perform(const Store& store) {
    Skeleton model = read();
    model = options_.check ? optimizeAndCheck(model) : optimize(std::move(model), {});
    const quantize::KeptWeights floatWeights = weightsOf(std::move(keptFloat_), model, options_, report_);
    if (options_.precision.type != Precision::Unchanged) model = convertPrecision(std::move(model));
    if (options_.quantize.isWanted()) model = quantized(std::move(model), floatWeights);
    describeResult(model);
    write(model, store);
    return std::move(report_);
  }

 private:
  /// Also refuses, before any work is done, a run that cannot give what was asked for.
  Skeleton read() {
    LoadedModel loaded = readModel(input_);
    files_ = std::move(loaded.files);
    if (output_) requireWritable(*output_, files_);
    report_.before = describeModel(loaded.skeleton, input_, options_.cost);
    report_.before.bytes = files_.bytes();
    if (options_.cost) stopwatch_.lap("analyze");
    if (demandsChange(options_, report_.before)) {
      if (const std::string why = whyOpaque(loaded.skeleton); !why.empty())
        throw Error(cannot("change", input_) + " as asked, only copy it: " + why);
    }
    return std::move(loaded.skeleton);
  }

  Skeleton optimize(Skeleton original, const Rewriter::Filter& filter) {
    if (const std::string why = whyOpaque(original); !why.empty()) {
      report_.warnings.push_back(quote(input_.native()) + " is copied without slimming: " + why);
      return original;
    }
    const std::shared_ptr<Model> model = importGraph(std::move(original), report_);
    keptInFp32_ = NamedNodes(options_.precision.keepFp32, model);
    keptFloat_ = NamedNodes(options_.quantize.keepFloat, model);
    edit(*model, firstEdits(), report_);
    stopwatch_.lap("read");
    runPasses(*model, options_, report_, stopwatch_, filter);
    edit(*model, editsAfterPasses(options_.edits), report_);
    return exportModel(*model, options_.inferShapes);
  }

  /// The result is compared with the file itself, unless an edit gives it another interface or widens its bf16.
  Skeleton optimizeAndCheck(const Skeleton& original) {
    const Optimizer afresh = [&](const Rewriter::Filter& filter) { return optimize(deepCopy(original), filter); };
    const CheckPlan plan = checkPlan(options_.precision.type == Precision::Unchanged && !options_.quantize.isWanted());
    if (!changesInterface(options_.edits) && !widensBfloat16(original))
      return optimizeChecked(original, input_, plan, afresh, report_, stopwatch_);
    return optimizeChecked(onlyEdited(original), {}, plan, afresh, report_, stopwatch_);
  }

  /// Only the last step gives the files that are written, and only it is held to the least cosine.
  CheckPlan checkPlan(bool isLastStep) {
    CheckPlan plan{options_.check.value_or(CheckOptions()), watch_};
    if (!isLastStep) {
      plan.options.minCosine.reset();
      return plan;
    }
    plan.storage = [this](const Skeleton& model, const std::string& dataName) {
      return layOutModel(model, dataName, wantsDataFile(files_, {options_.saveAsExternalData}));
    };
    return plan;
  }

  std::vector<Transform> firstEdits() const {
    std::vector<Transform> edits = editsBeforePasses(options_.edits);
    if (options_.precision.type != Precision::Unchanged) edits.push_back(widenBfloat16(options_));
    return edits;
  }

  bool widensBfloat16(const Skeleton& original) const {
    Report discarded;
    return options_.precision.type != Precision::Unchanged && usesBfloat16(*importGraph(deepCopy(original), discarded));
  }

  Skeleton onlyEdited(const Skeleton& original) const {
    Report discarded;  // `optimize` gives the same notes
    const std::unique_ptr<Model> model = importGraph(deepCopy(original), discarded);
    edit(*model, firstEdits(), discarded);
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

  void edit(Model& model, const std::vector<Transform>& edits, Report& report) const {
    for (const Transform& transform : edits)
      withContext(cannot("edit", input_), [&] { applyTransform(transform, model).addTo(report); });
  }

  Skeleton convertPrecision(Skeleton slimmed) {
    const StageEnd lap = [&](std::string_view stage) { stopwatch_.lap(stage); };
    const CheckPlan plan = checkPlan(!options_.quantize.isWanted());
    return withContext(cannot("convert", input_), [&] {
      return changePrecision(std::move(slimmed), std::move(keptInFp32_), options_, plan, report_, lap);
    });
  }

  Skeleton quantized(Skeleton finished, const quantize::KeptWeights& kept) {
    Skeleton result = withContext(cannot("quantize", input_),
                                  [&] { return quantizeModel(std::move(finished), kept, options_, report_); });
    stopwatch_.lap("quantize");
    return result;
  }

  void describeResult(const Skeleton& result) {
    std::optional<CostOptions> cost = options_.cost;
    // An input's shape also sizes the dims of the same name elsewhere, and the result may have lost that name.
    if (cost) std::ranges::copy(report_.before.cost->givenDims, std::back_inserter(cost->dims));
    report_.after = describeModel(result, output_.value_or(input_), cost);
    report_.after.path = output_.value_or(fs::path());
    if (cost) stopwatch_.lap("analyze");
  }

  /// Without an output, this only works out the size.
  void write(const Skeleton& result, const Store& store) {
    const WriteResult written =
        output_ ? store(result, files_) : WriteResult{measureModel(result, files_, {options_.saveAsExternalData})};
    report_.after.bytes = written.bytes;
    if (!written.orphans.empty()) {
      report_.notes.push_back("The model no longer uses " + quote(written.orphans.front()) +
                              (written.orphans.size() > 1 ? " or its other old data files." : "."));
    }
    stopwatch_.lap("write");
  }

  const fs::path& input_;
  const std::optional<fs::path>& output_;
  const Options& options_;
  Report report_;
  Stopwatch stopwatch_{report_};
  Watch watch_{input_, options_.check.value_or(CheckOptions()).timeoutSeconds, options_.onStatus};
  ModelFiles files_;
  NamedNodes keptInFp32_;
  NamedNodes keptFloat_;
};

}  // namespace

Report slimWith(const fs::path& input, const std::optional<fs::path>& output, const Options& options,
                const Store& store) {
  return Run(input, output, options).perform(store);
}

Report slim(const fs::path& input, const fs::path& output, const Options& options) {
  return slimWith(input, output, options, [&](const Skeleton& result, const ModelFiles& files) {
    std::optional<DataReaders> neighbors;
    const auto otherReaderOf = [&](const fs::path& entry) {
      if (!neighbors) neighbors = neighborsOf(output, files);
      return neighbors->readerOf(entry);
    };
    return writeModel(result, files, output, {options.saveAsExternalData, options.onProgress, otherReaderOf});
  });
}

Report dryRun(const fs::path& input, const Options& options) { return slimWith(input, std::nullopt, options, {}); }

void removeTemporaryFiles() noexcept { removeTemporaryNames(); }

std::string_view version() { return ONNXSLIM_VERSION; }

}  // namespace onnxslim
