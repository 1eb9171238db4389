#pragma once

#include "cli/flags.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim::cli {

enum class ExitCode : uint8_t { Done = 0, Failed = 1, Usage = 2, CheckFailed = 3 };

struct Arguments;

/// What the program is asked to do. It may throw UsageError, CheckFailure and Error.
using Command = ExitCode (*)(const Arguments&);

ExitCode runSlim(const Arguments& arguments);

struct Arguments {
  Command command = runSlim;
  std::vector<std::string> paths;
  Options options;
  bool quiet = false;
  bool verbose = false;
  bool explain = false;

  /// Throws a UsageError unless there is one path for each of these names.
  void requirePaths(const std::vector<std::string>& names) const;
};

/// Each feature has a file for its flags and its command.
void addSlimFlags(Flags& flags, Arguments& arguments);
void addCheckFlags(Flags& flags, Arguments& arguments);
void addPrecisionFlags(Flags& flags, Arguments& arguments);

/// Throws a UsageError for a flag that lacks the `--dtype` it belongs to.
void requireConsistent(const PrecisionOptions& options);

/// Gives nothing once it has printed the help or the version. Throws UsageError.
std::optional<Arguments> parseArguments(std::vector<std::string> words);

}  // namespace onnxslim::cli
