#include <algorithm>
#include <array>
#include <iostream>

#include "cli/outcome.hpp"
#include "platform/process.hpp"
#include "platform/signals.hpp"
#include "support/failure.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

using Words = std::vector<std::string>;

/// Even where the command line as a whole cannot be parsed.
bool wantsJsonOnStdout(const Words& words) {
  constexpr std::array<std::string_view, 2> kPair{"--json", "-"};
  return !std::ranges::search(words, kPair).empty() || std::ranges::count(words, "--json=-") > 0;
}

ExitCode run(const Words& words) {
  std::optional<Arguments> arguments;
  Failure failure;
  try {
    arguments = parseArguments(words);
    installSignalHandlers();
    const ExitCode code = arguments ? arguments->command(*arguments) : ExitCode::Done;
    if (code == ExitCode::Done && !std::cout.flush()) throw Error("cannot write to stdout");
    return code;
  } catch (const UsageError& error) {
    failure = {Failure::Kind::Usage, {}, printable(error.what())};
  } catch (const std::exception& fault) {
    failure = failureOf(fault, "work on", arguments && !arguments->paths.empty() ? arguments->paths[0] : "");
  }
  if (wantsJsonOnStdout(words)) std::cout << formatJson({.failures = {failure}}) << std::flush;
  complain(failure.message);
  if (failure.kind != Failure::Kind::Usage)
    return failure.kind == Failure::Kind::Check ? ExitCode::CheckFailed : ExitCode::Failed;
  std::cerr << kUsage << "; --help lists the options.\n";
  return ExitCode::Usage;
}

}  // namespace
}  // namespace onnxslim::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if stderr itself fails
  onnxslim::prepareStandardStreams();
  return static_cast<int>(onnxslim::cli::run({argv + std::min(argc, 1), argv + argc}));
}
