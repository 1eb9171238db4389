#include <algorithm>
#include <array>
#include <iostream>

#include "cli/outcome.hpp"
#include "cli/terminal.hpp"
#include "ir/text.hpp"

namespace onnxslim::cli {
namespace {

using Words = std::vector<std::string>;

/// Even where the command line as a whole cannot be parsed.
bool wantsJsonOnStdout(const Words& words) {
  constexpr std::array<std::string_view, 2> kPair{"--json", "-"};
  return !std::ranges::search(words, kPair).empty() || std::ranges::count(words, "--json=-") > 0;
}

ExitCode run(const Words& words) {
  const auto fail = [&](ExitCode code, Failure::Kind kind, const std::string& message) {
    if (wantsJsonOnStdout(words)) std::cout << formatJson({.failures = {{kind, {}, message}}}) << std::flush;
    complain(message);
    if (code == ExitCode::Usage) std::cerr << kUsage << "; --help lists the options.\n";
    return code;
  };
  std::optional<Arguments> arguments;
  try {
    arguments = parseArguments(words);
    installSignalHandlers();
    return arguments ? arguments->command(*arguments) : ExitCode::Done;
  } catch (const UsageError& error) {
    return fail(ExitCode::Usage, Failure::Kind::Usage, printable(error.what()));
  } catch (const CheckFailure& failure) {
    return fail(ExitCode::CheckFailed, Failure::Kind::Check, failure.what());
  } catch (const Error& error) {
    return fail(ExitCode::Failed, Failure::Kind::Input, error.what());
  } catch (const std::exception& error) {
    const bool hasInput = arguments && !arguments->paths.empty();
    return fail(ExitCode::Failed, Failure::Kind::Input,
                (hasInput ? "cannot work on " + quote(arguments->paths[0]) + ": " : "") + printable(error.what()));
  }
}

}  // namespace
}  // namespace onnxslim::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if stderr itself fails
  return static_cast<int>(onnxslim::cli::run({argv + std::min(argc, 1), argv + argc}));
}
