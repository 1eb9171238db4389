#include <iostream>

#include "cli/arguments.hpp"
#include "cli/terminal.hpp"
#include "ir/text.hpp"

namespace onnxslim::cli {
namespace {

Report slimWithProgress(Arguments& arguments) {
  ProgressBar bar;
  Options options = arguments.options;
  if (!arguments.quiet) options.onProgress = [&](uint64_t done, uint64_t total) { bar.update(done, total); };
  return slim(arguments.input, arguments.output, options);
}

ExitCode run(Arguments& arguments) {
  installSignalHandlers();
  try {
    const Report report = slimWithProgress(arguments);
    for (const std::string& warning : report.warnings) std::cerr << "onnxslim-cpp: warning: " << warning << '\n';
    if (arguments.verbose) std::cout << formatDetails(report) << '\n';
    if (arguments.explain) std::cout << formatNearMisses(report) << '\n';
    if (!arguments.quiet) std::cout << formatTable(report, wantsColour());
    return ExitCode::Done;
  } catch (const Error& error) {
    std::cerr << "onnxslim-cpp: " << error.what() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "onnxslim-cpp: cannot slim " << quote(arguments.input.native()) << ": " << printable(error.what())
              << '\n';
  }
  return ExitCode::Failed;
}

}  // namespace
}  // namespace onnxslim::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if stderr itself fails
  using namespace onnxslim::cli;   // NOLINT(google-build-using-namespace)
  auto parsed = parseArguments(argc, argv);
  auto* arguments = std::get_if<Arguments>(&parsed);
  return static_cast<int>(arguments != nullptr ? run(*arguments) : std::get<ExitCode>(parsed));
}
