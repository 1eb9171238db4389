#include "check/load.hpp"
#include "io/pending_file.hpp"
#include "io/writer.hpp"
#include "ir/text.hpp"
#include "onnxslim/onnxslim.hpp"
#include "pipeline/checked.hpp"
#include "pipeline/precision.hpp"
#include "pipeline/run_passes.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"

namespace onnxslim {
namespace {

ImportResult importNamed(Skeleton skeleton, const std::filesystem::path& path, const Options& options) {
  try {
    return importModel(std::move(skeleton), options.mutableInitializers);
  } catch (const Error& fault) {
    throw Error("cannot load " + quote(path.native()) + ": " + fault.what());
  }
}

Skeleton optimize(Skeleton skeleton, const Options& options, Report& report, Stopwatch& stopwatch,
                  const Rewriter::Gate& gate) {
  if (const std::string why = whyOpaque(skeleton); !why.empty()) {
    report.warnings.push_back(quote(report.before.path.native()) + " is copied without slimming: " + why);
    return skeleton;
  }
  const auto [model, frozenInputs] = importNamed(std::move(skeleton), report.before.path, options);
  if (frozenInputs > 0) {
    report.notes.push_back("Initializers that were also listed as inputs are now constants (" +
                           std::to_string(frozenInputs) + "); --mutable-initializer keeps them.");
  }
  stopwatch.lap("read");
  runPasses(*model, options, report, stopwatch, gate);
  return exportModel(*model, true);
}

}  // namespace

Report slim(const std::filesystem::path& input, const std::filesystem::path& output, const Options& options) {
  Report report;
  Stopwatch stopwatch(report);
  LoadedModel loaded = readModel(input);
  requireWritable(output, loaded.files);
  report.before = summarize(loaded.skeleton);
  report.before.path = input;
  report.before.bytes = loaded.files.bytes();

  const Optimizer afresh = [&](const Rewriter::Gate& gate) {
    return optimize(deepCopy(loaded.skeleton), options, report, stopwatch, gate);
  };
  Skeleton slimmed = options.check ? optimizeChecked(loaded.skeleton, input, *options.check, afresh, report, stopwatch)
                                   : optimize(std::move(loaded.skeleton), options, report, stopwatch, {});
  const Skeleton result = convertPrecision(std::move(slimmed), options, report, stopwatch);

  const WriteResult written =
      writeModel(result, loaded.files, output, {options.saveAsExternalData, options.onProgress});
  report.after = summarize(result);
  report.after.path = output;
  report.after.bytes = written.bytes;
  if (!written.orphans.empty()) {
    report.notes.push_back("The model no longer uses " + quote(written.orphans.front()) +
                           (written.orphans.size() > 1 ? " or its other old data files." : "."));
  }
  stopwatch.lap("write");
  return report;
}

void removeTemporaryFiles() noexcept { removeTemporaryNames(); }

std::string_view version() { return ONNXSLIM_VERSION; }

}  // namespace onnxslim
