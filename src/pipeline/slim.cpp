#include "pipeline/slim.hpp"

#include "pipeline/checked.hpp"
#include "pipeline/inspect.hpp"
#include "pipeline/precision.hpp"
#include "pipeline/run_passes.hpp"
#include "pipeline/shared_data.hpp"
#include "platform/pending_file.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "support/error_context.hpp"
#include "support/text.hpp"
#include "transforms/edit/edits.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

bool changesInterface(const Edits& edits) {
  return !edits.inputShapes.empty() || !edits.dims.empty() || !edits.inputs.empty() || !edits.outputs.empty();
}

/// Whether a copy of the model would not be what was asked for.
bool demandsChange(const Options& options, const ModelSummary& model) {
  const Edits& edits = options.edits;
  const auto opset = model.opsets.find("ai.onnx");
  return changesInterface(edits) || edits.dropUnusedInputs || edits.inlineFunctions || edits.stripMetadata ||
         options.precision.type != Precision::Unchanged ||
         (options.opset && (opset == model.opsets.end() || opset->second != *options.opset));
}

std::unique_ptr<Model> importEdited(Skeleton skeleton, const fs::path& path, const Options& options, Notes& notes) {
  ImportResult imported;
  withContext(cannot("load", path), [&] { imported = importModel(std::move(skeleton), options.mutableInitializers); });
  if (imported.frozenInputs > 0) {
    notes.push_back("Initializers that were also listed as inputs are now constants (" +
                    std::to_string(imported.frozenInputs) + "); --mutable-initializer keeps them.");
  }
  withContext(cannot("edit", path),
              [&] { std::ranges::move(applyEdits(*imported.model, options.edits), std::back_inserter(notes)); });
  return std::move(imported.model);
}

Skeleton optimize(Skeleton skeleton, const Options& options, Report& report, Stopwatch& stopwatch,
                  const Rewriter::Gate& gate) {
  if (const std::string why = whyOpaque(skeleton); !why.empty()) {
    report.warnings.push_back(quote(report.before.path.native()) + " is copied without slimming: " + why);
    return skeleton;
  }
  const auto model = importEdited(std::move(skeleton), report.before.path, options, report.notes);
  stopwatch.lap("read");
  runPasses(*model, options, report, stopwatch, gate);
  std::ranges::move(finishEdits(*model, options.edits), std::back_inserter(report.notes));
  return exportModel(*model, options.inferShapes);
}

/// The reference is the file itself, unless an edit gives the result another interface.
Skeleton optimizeAndCheck(const Skeleton& original, const Options& options, Report& report, Stopwatch& stopwatch) {
  const fs::path input = report.before.path;
  const Optimizer afresh = [&](const Rewriter::Gate& gate) {
    return optimize(deepCopy(original), options, report, stopwatch, gate);
  };
  if (!changesInterface(options.edits))
    return optimizeChecked(original, input, *options.check, afresh, report, stopwatch);
  Notes repeated;
  const Skeleton edited = exportModel(*importEdited(deepCopy(original), input, options, repeated), false);
  return optimizeChecked(edited, {}, *options.check, afresh, report, stopwatch);
}

/// An input's shape also sizes the dims of the same name elsewhere, and the result may have lost that name.
std::optional<CostOptions> costOptionsAfter(std::optional<CostOptions> cost, const ModelSummary& before) {
  if (cost) cost->dims.insert(cost->dims.end(), before.cost->givenDims.begin(), before.cost->givenDims.end());
  return cost;
}

}  // namespace

Report slimWith(const fs::path& input, const std::optional<fs::path>& output, const Options& options,
                const Store& store) {
  Report report;
  Stopwatch stopwatch(report);
  LoadedModel loaded = readModel(input);
  if (output) requireWritable(*output, loaded.files);
  report.before = describeModel(loaded.skeleton, input, options.cost);
  report.before.bytes = loaded.files.bytes();
  if (options.cost) stopwatch.lap("analyze");
  if (demandsChange(options, report.before)) {
    if (const std::string why = whyOpaque(loaded.skeleton); !why.empty())
      throw Error("cannot change " + quote(input.native()) + " as asked, only copy it: " + why);
  }

  Skeleton slimmed = options.check ? optimizeAndCheck(loaded.skeleton, options, report, stopwatch)
                                   : optimize(std::move(loaded.skeleton), options, report, stopwatch, {});
  const Skeleton result = convertPrecision(std::move(slimmed), options, report, stopwatch);
  report.after = describeModel(result, output.value_or(input), costOptionsAfter(options.cost, report.before));
  report.after.path = output.value_or(fs::path());
  if (options.cost) stopwatch.lap("analyze");

  const WriteResult written = output ? store(result, loaded.files)
                                     : WriteResult{measureModel(result, loaded.files, {options.saveAsExternalData})};
  report.after.bytes = written.bytes;
  if (!written.orphans.empty()) {
    report.notes.push_back("The model no longer uses " + quote(written.orphans.front()) +
                           (written.orphans.size() > 1 ? " or its other old data files." : "."));
  }
  stopwatch.lap("write");
  return report;
}

Report slim(const fs::path& input, const fs::path& output, const Options& options) {
  return slimWith(input, output, options, [&](const Skeleton& result, const ModelFiles& files) {
    std::optional<DataReaders> neighbours;
    const auto otherReaderOf = [&](const fs::path& entry) {
      if (!neighbours) neighbours = neighboursOf(output, files);
      return neighbours->readerOf(entry);
    };
    return writeModel(result, files, output, {options.saveAsExternalData, options.onProgress, otherReaderOf});
  });
}

Report dryRun(const fs::path& input, const Options& options) { return slimWith(input, std::nullopt, options, {}); }

void removeTemporaryFiles() noexcept { removeTemporaryNames(); }

std::string_view version() { return ONNXSLIM_VERSION; }

}  // namespace onnxslim
