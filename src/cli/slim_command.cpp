#include <iostream>

#include "cli/arguments.hpp"
#include "cli/terminal.hpp"

namespace onnxslim::cli {
namespace {

Target parseTarget(const std::string& name) {
  if (name != "onnx" && name != "onnxruntime") throw UsageError("'" + name + "' is neither onnx nor onnxruntime");
  return name == "onnx" ? Target::Onnx : Target::OnnxRuntime;
}

int parseOpset(const std::string& text) {
  const uint64_t opset = parseCount(text);
  if (opset < 1 || opset > 1000) throw UsageError(text + " is not an opset");
  return static_cast<int>(opset);
}

Report slimWithProgress(const Arguments& arguments) {
  ProgressBar bar;
  Options options = arguments.options;
  if (!arguments.quiet) options.onProgress = [&](uint64_t done, uint64_t total) { bar.update(done, total); };
  return slim(arguments.paths[0], arguments.paths[1], options);
}

}  // namespace

void addSlimFlags(Flags& flags, Arguments& arguments) {
  Options& options = arguments.options;
  flags.value("--target", "onnx|onnxruntime", "onnx adds only standard operators; onnxruntime also its own fused ones",
              [&](const std::string& name) { options.target = parseTarget(name); });
  flags.value("--opset", "N", "Raise the model to this opset, for the fused operators that it has",
              [&](const std::string& text) { options.opset = parseOpset(text); });
  flags.toggle("--explain", "List each near miss: the node, the rule, and why it declined", arguments.explain);
  flags.toggle("--save-as-external-data", "Write the weights to OUTPUT.data", options.saveAsExternalData);
  flags.toggle("--mutable-initializer", "Keep initializers that are listed as inputs overridable",
               options.mutableInitializers);
  flags.value("--size-threshold", "BYTES", "Fold every result up to this size, however the file grows",
              [&](const std::string& text) { options.sizeThreshold = parseCount(text); });
  flags.toggle("-q,--quiet", "Print only warnings and errors", arguments.quiet);
  flags.toggle("--verbose", "Also print each rule's rewrites and each pass's time", arguments.verbose);
}

ExitCode runSlim(const Arguments& arguments) {
  arguments.requirePaths({"input", "output"});
  const Report report = slimWithProgress(arguments);
  for (const std::string& warning : report.warnings) std::cerr << "onnxslim-cpp: warning: " << warning << '\n';
  if (arguments.verbose) std::cout << formatDetails(report) << '\n';
  if (arguments.explain) std::cout << formatNearMisses(report) << '\n' << formatKeptNodes(report.keptFp32);
  if (report.check && !arguments.quiet)
    std::cout << formatCheck(*report.check, wantsColour(), arguments.verbose) << '\n';
  if (!arguments.quiet) std::cout << formatTable(report, wantsColour());
  return ExitCode::Done;
}

}  // namespace onnxslim::cli
