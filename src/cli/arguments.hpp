#pragma once

#include <span>

#include "cli/flag_values.hpp"
#include "cli/flags.hpp"
#include "onnxslim/gates.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim::cli {

/// A promise: each keeps its meaning in every release.
enum class ExitCode : uint8_t { Done = 0, Failed = 1, Usage = 2, CheckFailed = 3, GateFailed = 4 };

struct Arguments;

/// What the program is asked to do. It may throw UsageError, CheckFailure and Error.
using Command = ExitCode (*)(const Arguments&);

ExitCode runSlim(const Arguments& arguments);
ExitCode runInspect(const Arguments& arguments);

/// Where the reports go: empty for nowhere, and "-" for stdout.
struct ReportPaths {
  std::string json;
  std::string markdown;
  /// Each ends in .csv or .html.
  std::vector<std::string> costs;

  bool takeStdout() const { return json == "-" || markdown == "-"; }
};

struct Arguments {
  Command command = runSlim;
  std::vector<std::string> paths;
  Options options;
  /// For the samples and for --image-input alike.
  ImageFormat image;
  unsigned jobs = 0;
  bool quiet = false;
  bool verbose = false;
  bool explain = false;
  bool showsCost = false;
  bool dumpsNodes = false;
  ReportPaths reports;
  /// All but the baseline's models, which the command reads.
  Gates gates;
  std::string baseline;
  /// On flags that have no effect.
  std::vector<std::string> warnings;

  /// Throws a UsageError unless there is one path for each of these names.
  void requirePaths(const std::vector<std::string>& names) const;
  /// The paths without the output.
  std::span<const std::string> inputs() const { return std::span(paths).first(command == runSlim ? 1 : paths.size()); }
  /// Whether the tables go to stdout.
  bool printsTables() const { return !quiet && !reports.takeStdout(); }
  /// Turns the analysis on.
  CostOptions& cost() { return options.cost ? *options.cost : options.cost.emplace(); }
};

/// Each feature has a file for its flags and its command.
void addSlimFlags(Flags& flags, Arguments& arguments);
void addRuleFlags(Flags& flags, Arguments& arguments);
void addEditFlags(Flags& flags, Arguments& arguments);
void addCheckFlags(Flags& flags, Arguments& arguments);
void addPrecisionFlags(Flags& flags, Arguments& arguments);
void addQuantizeFlags(Flags& flags, Arguments& arguments);
void addImageFlags(Flags& flags, Arguments& arguments);
void addInspectFlags(Flags& flags, Arguments& arguments);
void addReportFlags(Flags& flags, Arguments& arguments);
void addGateFlags(Flags& flags, Arguments& arguments);

/// Throws a UsageError for a flag that lacks the `--dtype` it belongs to.
void requireConsistentPrecision(const Options& options);
/// The same for `--quantize`.
void requireConsistentQuantizing(const Options& options);
/// For a folder for Transformers.js, unless a flag names its forms.
void addUsualVariants(Arguments& arguments);
/// The same for the flags that run the model. Without a lossy step, `--data` turns the check on.
void settleChecking(Arguments& arguments);
/// Hands `image` to the options that need it.
void settleImageFormat(Arguments& arguments);

/// Gives nothing once it has printed the help or the version. Throws UsageError.
std::optional<Arguments> parseArguments(const std::vector<std::string>& words);

}  // namespace onnxslim::cli
