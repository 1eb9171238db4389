#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>

#include "cli/outcome.hpp"
#include "cli/reports.hpp"
#include "cli/terminal.hpp"
#include "support/model_names.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"

namespace onnxslim::cli {
namespace {

namespace fs = std::filesystem;

int parseOpset(const std::string& text) {
  const uint64_t opset = parseCount(text);
  if (opset < 1 || opset > 1000) throw UsageError(text + " is not an opset");
  return static_cast<int>(opset);
}

unsigned parseJobs(const std::string& text) {
  const uint64_t jobs = parseCount(text);
  if (jobs == 0) throw UsageError("it must be at least 1");
  return static_cast<unsigned>(std::min<uint64_t>(jobs, UINT32_MAX));
}

/// A second word after a flag that takes one, as from "--baseline *.json", would be taken for the output.
void requireModelName(const fs::path& output) {
  const std::string extension = lowerCase(output.extension().string());
  if (isNamedAsReport(output) || extension == ".npy" || extension == ".npz")
    throw UsageError("a model cannot go to " + quote(output.string()) + ", which is the name of a report or an array");
  if (const std::string why = whyNoModelName(output); !why.empty())
    throw UsageError("a model cannot go to " + quote(output.string()) + ": " + why);
}

/// What the flags ask for besides the table.
std::string extrasOf(const Report& report, const Arguments& arguments) {
  std::string text;
  if (arguments.verbose) text += formatDetails(report) + '\n';
  if (arguments.explain) text += formatNearMisses(report) + '\n' + formatKeptNodes(report.keptFp32);
  if (arguments.explain && report.quantization) text += formatFloatWeights(report.quantization->keptFloat);
  for (const Report& variant : report.variants) {
    if (!arguments.explain) break;
    const std::string reasons =
        variant.quantization ? formatFloatWeights(variant.quantization->keptFloat) : formatKeptNodes(variant.keptFp32);
    if (!reasons.empty()) text += printable(variant.after.name) + ": " + reasons;
  }
  if (arguments.quiet) return text;
  if (report.check) text += formatCheck(*report.check, wantsColour(), arguments.verbose) + '\n';
  if (report.loss && arguments.verbose)
    text += "The loss of each output:\n\n" + formatCheck(*report.loss, wantsColour()) + '\n';
  if (arguments.showsCost) text += formatCostTable(*report.before.cost, *report.after.cost, wantsColour()) + '\n';
  return text;
}

/// Calls `work` with options that show its progress.
template <typename Work>
auto withProgress(const Arguments& arguments, const Work& work) {
  Progress progress;
  Options options = arguments.options;
  if (!arguments.quiet) {
    options.onProgress = std::bind_front(&Progress::showWritten, &progress);
    options.onStatus = std::bind_front(&Progress::showStatus, &progress);
  }
  return work(std::move(options));
}

Outcome slimOne(const fs::path& input, const std::optional<fs::path>& output, const Arguments& arguments) {
  Outcome outcome;
  const Report& report = outcome.runs.emplace_back(withProgress(arguments, [&](const Options& options) {
    return output ? slim(input, *output, options) : dryRun(input, options);
  }));
  if (!arguments.reports.takeStdout()) std::cout << extrasOf(report, arguments);
  if (arguments.printsTables()) std::cout << formatTable(report, wantsColour());
  return outcome;
}

std::string copiesOf(const Outcome& outcome) {
  constexpr size_t kMostListed = 100;
  std::string text;
  if (!outcome.copied.empty()) text += "Copied " + quotedListOf(outcome.copied, kMostListed) + ".\n";
  if (!outcome.leftBehind.empty())
    text += "Hidden, and so left behind: " + quotedListOf(outcome.leftBehind, kMostListed) + ".\n";
  return text;
}

Outcome slimMany(const fs::path& input, const std::optional<fs::path>& output, const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  Outcome outcome = withProgress(arguments, [&](Options options) {
    options.onProgress = nullptr;  // one bar cannot show several files
    return slimFolder(input, output, options, arguments.jobs);
  });
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (arguments.reports.takeStdout() || outcome.runs.empty()) return outcome;
  for (const Report& report : outcome.runs) {
    if (const std::string extras = extrasOf(report, arguments); !extras.empty())
      std::cout << printable(report.before.name) << ":\n\n" << extras;
  }
  if (arguments.quiet) return outcome;
  std::cout << formatRuns(outcome.runs, wantsColour()) << copiesOf(outcome);
  const auto written = std::ranges::count_if(outcome.runs, [](const Report& run) { return !run.after.path.empty(); });
  uint64_t variants = 0;
  for (const Report& run : outcome.runs) variants += run.variants.size();
  const std::string others = variants > 0 ? " and " + countOf(variants, "variant") : "";
  std::cout << (output
                    ? fmt::format("Wrote {}{} to {} in {:.2f} s.\n", countOf(static_cast<uint64_t>(written), "model"),
                                  others, printable(output->string()), time.count())
                    : "Nothing was written, since no output was given.\n");
  return outcome;
}

}  // namespace

void addSlimFlags(Flags& flags, Arguments& arguments) {
  Options& options = arguments.options;
  flags.value("--target", "NAME", fmt::format("Where the result will run: {}", fmt::join(targetNames(), ", ")),
              [&](const std::string& name) { options.target = targetNamed(name); });
  flags.value("--opset", "N", "Raise the model to this opset, or lower it as far as 11",
              [&](const std::string& text) { options.opset = parseOpset(text); });
  flags.toggle("--force", "Also replace files that are not earlier results or reports", options.force).modes = {
      Mode::Inspect, Mode::Compare};
  flags.toggle("--save-as-external-data", "Write the weights to OUTPUT.data", options.saveAsExternalData);
  flags.toggle("--mutable-initializer", "Keep initializers that are listed as inputs overridable",
               options.mutableInitializers);
  flags.amount("--size-threshold", "BYTES", "Fold every result up to this size, however the file grows",
               [&](const std::string& text) { options.sizeThreshold = parseByteSize(text); });
  flags.value("-j,--jobs", "N", "How many models of a folder to slim at a time; by default one for each core",
              [&](const std::string& text) { arguments.jobs = parseJobs(text); });
}

ExitCode runSlim(const Arguments& arguments) {
  const std::vector<std::string>& paths = arguments.paths;
  if (paths.size() != 1) arguments.requirePaths({"input", "output"});
  const auto output = paths.size() > 1 ? std::optional<fs::path>(paths[1]) : std::nullopt;
  std::error_code error;
  const bool isFolder = fs::is_directory(paths[0], error);
  if (output && (!isFolder || *output == "-")) requireModelName(*output);
  return runReported(arguments, [&] { return (isFolder ? slimMany : slimOne)(paths[0], output, arguments); });
}

}  // namespace onnxslim::cli
