#include "cli/arguments.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include "cli/command_line.hpp"
#include "support/error_context.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

using Uses = std::vector<CommandLine::Use>;

constexpr std::string_view kPurpose = "Slims an ONNX model: fewer nodes, the same results.";

constexpr const char* kFooter = R"(
Examples:
  onnxslim-cpp raw.onnx slim.onnx                            same opset, same inputs and outputs
  onnxslim-cpp raw.onnx slim.onnx --target onnxruntime       with Attention, SkipLayerNorm, BiasGelu
  onnxslim-cpp raw.onnx slim.onnx --quantize q4              weights of 4 bits: a sixth of the size
  onnxslim-cpp raw.onnx slim.onnx --model-check              only a result that gives the same outputs
  onnxslim-cpp raw.onnx slim.onnx --dim batch_size=1         a fixed batch, in every input
  onnxslim-cpp model.onnx model.onnx                         in place
  onnxslim-cpp raw.onnx                                      only the report
  onnxslim-cpp export/ slim/                                 every model of a folder, and its other files
  onnxslim-cpp --inspect slim.onnx --max-size 50MB           a gate for CI
  onnxslim-cpp --compare a.onnx b.onnx                       whether and where two models differ

Exit codes: 0 done, 1 bad input or I/O failure, 2 usage, 3 the check failed, 4 a gate failed.
)";

bool has(const Uses& uses, std::string_view name) {
  return std::ranges::any_of(uses, [&](const CommandLine::Use& use) { return use.flag->name == name; });
}

void requireCompatible(const Uses& uses) {
  for (const auto& [first, second] : {std::pair("--verbose", "--quiet"), std::pair("--inspect", "--compare"),
                                      std::pair("--keep-metadata", "--strip-metadata")}) {
    if (has(uses, first) && has(uses, second)) throw UsageError(std::string(first) + " excludes " + second);
  }
  for (const auto& [first, second] :
       {std::pair("--dump-to-disk", "--inspect"), std::pair("--max-growth", "--baseline")}) {
    if (has(uses, first) && !has(uses, second)) throw UsageError(std::string(first) + " needs " + second);
  }
  if (!has(uses, "--compare")) return;
  for (const auto& [flag, value] : uses) {
    if (!flag->modes.contains(Mode::Compare)) throw UsageError("--compare excludes " + flag->name);
  }
}

/// A pasted flag or space would otherwise become the output's name.
void requireMeantAsPath(const std::string& word) {
  if (std::error_code error; std::filesystem::exists(word, error)) return;
  const std::string typed = asTyped(word);
  if (typed.empty()) throw UsageError("a path is empty");
  if (typed.starts_with('-') && !word.starts_with('-'))
    throw UsageError(quote(word) + " starts with a typographic dash or a space; a flag starts with the ASCII '-'");
}

/// onnxslim accepts flags that have no effect with --inspect, so they only get a warning.
std::vector<std::string> warningsForInspect(const Uses& uses, bool analyzes) {
  std::set<std::string> warnings;
  for (const auto& [flag, value] : uses) {
    if (flag->modes.contains(Mode::Inspect)) continue;
    if (!flag->modes.contains(Mode::Analysis)) {
      warnings.insert(flag->name + " has no effect with --inspect");
    } else if (!analyzes) {
      warnings.insert(flag->name + " has no effect with --inspect, unless --analyze is given");
    }
  }
  return {warnings.begin(), warnings.end()};
}

}  // namespace

void Arguments::requirePaths(const std::vector<std::string>& names) const {
  if (paths.size() < names.size()) throw UsageError(names[paths.size()] + " is required");
  if (paths.size() > names.size()) throw UsageError("the argument '" + paths[names.size()] + "' was not expected");
}

std::optional<Arguments> parseArguments(const std::vector<std::string>& words) {
  Arguments arguments;
  bool wantsHelp = false;
  bool wantsVersion = false;
  Flags flags;
  flags.toggle("-h,--help", "Print this help and exit", wantsHelp);
  flags.toggle("-v,--version", "Print the version and exit", wantsVersion);
  addSlimFlags(flags, arguments);
  addRuleFlags(flags, arguments);
  addEditFlags(flags, arguments);
  addPrecisionFlags(flags, arguments);
  addQuantizeFlags(flags, arguments);
  addCheckFlags(flags, arguments);
  addImageFlags(flags, arguments);
  addInspectFlags(flags, arguments);
  addReportFlags(flags, arguments);
  addGateFlags(flags, arguments);
  CommandLine line = parseCommandLine(words, flags);
  for (const CommandLine::Use& use : line.uses)
    withContext<std::runtime_error, UsageError>(use.flag->name, [&] { use.flag->handle(use.value); });
  if (wantsHelp) {
    std::cout << kPurpose << "\n\n" << kUsage << '\n' << flags.describe() << kFooter;
    return std::nullopt;
  }
  if (wantsVersion) {
    std::cout << "onnxslim-cpp " << version() << '\n';
    return std::nullopt;
  }
  arguments.paths = std::move(line.paths);
  std::ranges::for_each(arguments.paths, requireMeantAsPath);
  requireCompatible(line.uses);
  Options& options = arguments.options;
  addUsualVariants(arguments);
  requireConsistentPrecision(options);
  requireConsistentQuantizing(options);
  settleChecking(arguments);
  settleImageFormat(arguments);
  if (options.cost) {
    options.cost->dims = options.edits.dims;
    options.cost->inputShapes = options.edits.inputShapes;
    // Only the analysis has names such as "x[0]", for dims that the model does not name.
    std::erase_if(options.edits.dims, [](const DimSize& dim) { return dim.name.ends_with(']'); });
  }
  if (arguments.command == runInspect) arguments.warnings = warningsForInspect(line.uses, options.cost.has_value());
  return arguments;
}

}  // namespace onnxslim::cli
