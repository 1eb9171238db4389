#include <iostream>

#include "cli/arguments.hpp"
#include "cli/terminal.hpp"
#include "ir/text.hpp"

namespace onnxslim::cli {
namespace {

ExitCode fail(ExitCode code, const std::string& message) {
  std::cerr << "onnxslim-cpp: " << message << '\n';
  return code;
}

ExitCode run(std::vector<std::string> words) {
  std::optional<Arguments> arguments;
  try {
    arguments = parseArguments(std::move(words));
    installSignalHandlers();
    return arguments ? arguments->command(*arguments) : ExitCode::Done;
  } catch (const UsageError& error) {
    return fail(ExitCode::Usage,
                printable(error.what()) + "\nUsage: onnxslim-cpp [OPTIONS] input output; --help lists the options.");
  } catch (const CheckFailure& failure) {
    return fail(ExitCode::CheckFailed, failure.what());
  } catch (const Error& error) {
    return fail(ExitCode::Failed, error.what());
  } catch (const std::exception& error) {
    const bool hasInput = arguments && !arguments->paths.empty();
    return fail(ExitCode::Failed,
                (hasInput ? "cannot slim " + quote(arguments->paths[0]) + ": " : "") + printable(error.what()));
  }
}

}  // namespace
}  // namespace onnxslim::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if stderr itself fails
  return static_cast<int>(onnxslim::cli::run({argv + std::min(argc, 1), argv + argc}));
}
