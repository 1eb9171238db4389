#include "cli/outcome.hpp"

#include <algorithm>
#include <iostream>

#include "cli/reports.hpp"
#include "support/failure.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

Outcome attempt(const Arguments& arguments, const std::function<Outcome()>& work) {
  std::filesystem::path subject = arguments.baseline;
  try {
    Gates gates = arguments.gates;
    if (!arguments.baseline.empty()) gates.baseline = readBaseline(arguments.baseline);  // before a run replaces it
    subject = arguments.paths.front();
    for (const std::string& path : arguments.inputs()) {
      if (std::error_code error; std::filesystem::is_directory(path, error)) gates.folders.emplace_back(path);
    }
    Outcome outcome = work();
    applyGates(gates, outcome);
    return outcome;
  } catch (const std::exception& fault) {
    return {.failures = {failureOf(fault, "work on", subject)}};
  }
}

void printProblems(const Outcome& outcome) {
  std::cout << std::flush;
  for (const Report& run : outcome.runs) {
    const std::string subject = outcome.runs.size() > 1 ? printable(run.before.name) + ": " : "";
    for (const std::string& warning : run.warnings) complain("warning: " + subject + warning);
  }
  for (const std::string& warning : outcome.warnings) complain("warning: " + warning);
  for (const Failure& failure : outcome.failures) complain(failure.message);
  for (const GateResult& gate : outcome.gates) {
    if (!gate.passed) complain(quote(gate.model) + " fails --" + gate.gate + ": " + gate.message);
  }
}

ExitCode exitCodeOf(const Outcome& outcome) {
  if (std::ranges::count(outcome.failures, Failure::Kind::Input, &Failure::kind) > 0) return ExitCode::Failed;
  if (!outcome.failures.empty()) return ExitCode::CheckFailed;
  return std::ranges::all_of(outcome.gates, &GateResult::passed) ? ExitCode::Done : ExitCode::GateFailed;
}

}  // namespace

ExitCode runReported(const Arguments& arguments, const std::function<Outcome()>& work) {
  requireReportsWritable(arguments);
  Outcome outcome = attempt(arguments, work);
  outcome.warnings.insert(outcome.warnings.begin(), arguments.warnings.begin(), arguments.warnings.end());
  writeReports(arguments, outcome);
  const ExitCode code = exitCodeOf(outcome);
  if (code == ExitCode::Done && !outcome.gates.empty() && arguments.printsTables()) std::cout << "All gates passed.\n";
  printProblems(outcome);
  return code;
}

void complain(const std::string& message) { std::cerr << "onnxslim-cpp: " << message << '\n'; }

}  // namespace onnxslim::cli
