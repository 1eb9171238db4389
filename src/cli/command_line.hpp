#pragma once

#include "cli/flags.hpp"

namespace onnxslim::cli {

struct CommandLine {
  /// A flag with one value. A list gives one of these for each of its words.
  struct Use {
    const Flag* flag = nullptr;
    std::string value;
  };

  std::vector<std::string> paths;
  std::vector<Use> uses;
};

/// Sorts the words into paths and flags, which may come in any order. All that follows "--" is a path.
/// It calls no handler. Throws UsageError.
CommandLine parseCommandLine(const std::vector<std::string>& words, const Flags& flags);

}  // namespace onnxslim::cli
