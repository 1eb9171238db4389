#include <algorithm>
#include <iostream>

#include "cli/outcome.hpp"
#include "cli/terminal.hpp"
#include "support/pasted_text.hpp"
#include "support/text.hpp"

namespace onnxslim::cli {
namespace {

/// The spec with its sizes in plain ASCII, or nothing if it does not end in sizes.
std::optional<std::string> withTypedSizes(const std::string& spec) {
  const size_t colon = spec.rfind(':');
  if (colon == std::string::npos) return std::nullopt;
  std::string sizes = asTyped(spec.substr(colon + 1));
  if (sizes.find_first_not_of("0123456789,- ") != std::string::npos) return std::nullopt;
  for (const std::string_view padded : {", ", " ,"}) {
    for (size_t at = sizes.find(padded); at != std::string::npos; at = sizes.find(padded)) sizes.replace(at, 2, ",");
  }
  return spec.substr(0, colon + 1) + sizes;
}

bool isInputSpec(const std::string& word) {
  return withTypedSizes(word) || word.ends_with(".npy") || word.ends_with(".npz");
}

double parseCosine(const std::string& text) {
  const double cosine = parseAmount(text);
  if (cosine > 1) throw UsageError(quote(text) + " is above 1, which no cosine reaches");
  return cosine;
}

double parseTimeout(const std::string& text) {
  const double seconds = parseAmount(text);
  if (seconds == 0) throw UsageError("it must be above 0; leave the flag out for no limit");
  return seconds;
}

CheckReport compareWithProgress(const Arguments& arguments) {
  CheckOptions options = arguments.options.check.value_or(CheckOptions());
  options.emulatesFp16 = arguments.options.precision.type == Precision::Fp16;
  Progress progress;
  return compare(arguments.paths[0], arguments.paths[1], options,
                 arguments.quiet ? StatusHandler() : std::bind_front(&Progress::showStatus, &progress));
}

ExitCode runCompare(const Arguments& arguments) {
  arguments.requirePaths({"a model", "a second model"});
  const auto& paths = arguments.paths;
  const CheckReport report = compareWithProgress(arguments);
  if (!arguments.quiet) std::cout << formatCheck(report, wantsColour(), arguments.verbose) << std::flush;
  if (report.passed()) {
    for (const std::string& warning : blindSpotsOf(report)) complain("warning: " + warning);
    return ExitCode::Done;
  }
  const bool differs = report.outputs.empty() ||
                       std::ranges::count(report.outputs, OutputCheck::Status::Differs, &OutputCheck::status) > 0;
  complain(quote(paths[1]) + (differs ? " differs from " : " may differ from ") + quote(paths[0]) + ": " +
           report.mismatch);
  if (!report.firstDifference.empty()) complain("the first shared tensor that differs: " + report.firstDifference);
  return ExitCode::CheckFailed;
}

}  // namespace

void addCheckFlags(Flags& flags, Arguments& arguments) {
  // Any of the check's settings turns it on.
  const auto check = [&arguments]() -> CheckOptions& {
    std::optional<CheckOptions>& options = arguments.options.check;
    return options ? *options : options.emplace();
  };
  flags.section("CHECKING", {Mode::Compare});
  flags.toggle("--model-check", "Run both models in ONNX Runtime, and leave out any rewrite that changes the outputs",
               [check] { check(); });
  flags.list("--model-check-inputs", "SPEC ...", "Inputs for the check: name:1,3,224,224 or name:file.npy or file.npz",
             isInputSpec,
             [check](const std::string& spec) { check().inputs.push_back(withTypedSizes(spec).value_or(spec)); });
  flags.value("--check-rtol", "X", "The check's relative tolerance; 5e-4 for float32",
              [check](const std::string& text) { check().rtol = parseAmount(text); });
  flags.value("--check-atol", "X", "The check's absolute tolerance; 1e-6 for float32",
              [check](const std::string& text) { check().atol = parseAmount(text); });
  flags.value("--min-cosine", "X", "For a lossy result: the least cosine similarity, in place of the tolerances",
              [check](const std::string& text) { check().minCosine = parseCosine(text); });
  flags.value("--check-timeout", "SECONDS", "Fail if the check of a model takes longer than this",
              [check](const std::string& text) { check().timeoutSeconds = parseTimeout(text); });
  flags.toggle("--compare", "Run the check on the two models given, and write nothing",
               [&arguments] { arguments.command = runCompare; });
}

}  // namespace onnxslim::cli
