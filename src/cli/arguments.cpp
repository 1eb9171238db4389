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

constexpr std::string_view kPurpose = "Makes an ONNX model smaller and faster.";

constexpr const char* kExamples = R"(
Examples:
  onnxslim-cpp raw.onnx slim.onnx                                fewer nodes, the same results
  onnxslim-cpp raw.onnx slim.onnx --target onnxruntime           with that runtime's fused operators
  onnxslim-cpp raw.onnx slim.onnx --quantize int8 --data pics/   a quarter of the size, in half the time
  onnxslim-cpp raw.onnx slim.onnx --quantize q4                  a sixth of the size
  onnxslim-cpp export/ dist/                                     every model of a folder, and its other files
  onnxslim-cpp export/ dist/ --target transformers.js            a folder for the browser
  onnxslim-cpp --inspect slim.onnx --max-size 50MB               a size gate for CI
  onnxslim-cpp --compare a.onnx b.onnx                           whether and where two models differ
)";

constexpr const char* kExitCodes =
    "\nExit codes: 0 done, 1 bad input or I/O failure, 2 usage, 3 the check failed, 4 a gate failed.\n";

void printHelp(const Flags& flags, bool isWhole) {
  std::cout << kPurpose << "\n\n" << kUsage << '\n' << kExamples;
  if (isWhole) {
    std::cout << flags.describe() << kExitCodes;
    return;
  }
  std::cout << "\nCommon flags (--help lists all):\n"
            << flags.describe({"--target", "--quantize", "--dtype", "--data", "--max-kl", "--input-shapes", "--opset",
                               "--model-check", "--max-size", "--json"})
            << kExitCodes;
}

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
  bool wantsSummary = false;
  std::vector<std::string> outputs;
  flags.toggle("-h", "Print examples and the common flags", wantsSummary);
  flags.toggle("--help", "Print all flags", wantsHelp);
  flags.value("-o", "OUTPUT", "The same as giving the output after the input",
              [&](const std::string& path) { outputs.push_back(path); });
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
  if (wantsHelp || wantsSummary) {
    printHelp(flags, wantsHelp);
    return std::nullopt;
  }
  if (wantsVersion) {
    std::cout << "onnxslim-cpp " << version() << '\n';
    return std::nullopt;
  }
  arguments.paths = std::move(line.paths);
  if (!outputs.empty() && (outputs.size() > 1 || arguments.paths.size() != 1 || arguments.command != runSlim))
    throw UsageError("-o names the one output of one input that is slimmed");
  arguments.paths.insert(arguments.paths.end(), outputs.begin(), outputs.end());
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
