#pragma once

#include <variant>

#include "onnxslim/onnxslim.hpp"

namespace onnxslim::cli {

enum class ExitCode : uint8_t { Done = 0, Failed = 1, Usage = 2 };

struct Arguments {
  std::filesystem::path input;
  std::filesystem::path output;
  Options options;
  bool quiet = false;
  bool verbose = false;
  bool explain = false;
};

/// Gives an exit code once it has printed the help, the version or a usage error.
std::variant<Arguments, ExitCode> parseArguments(int argc, const char* const* argv);

}  // namespace onnxslim::cli
