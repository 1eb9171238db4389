#pragma once

#include "cli/arguments.hpp"

namespace onnxslim::cli {

/// What slimming and inspecting have in common. It reads the baseline and calls `work`; then, whether that failed or
/// not, it applies the gates, writes the reports and says on stderr what went wrong.
ExitCode runReported(const Arguments& arguments, const std::function<Outcome()>& work);

/// Writes one line to stderr.
void complain(const std::string& message);

}  // namespace onnxslim::cli
