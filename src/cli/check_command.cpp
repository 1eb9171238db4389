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

double parseUpToOne(const std::string& text) {
  const double number = parseAmount(text);
  if (number > 1) throw UsageError(quote(text) + " is above 1, which no result reaches");
  return number;
}

bool isArrayFile(const std::string& word) { return word.ends_with(".npy") || word.ends_with(".npz"); }

bool isInputSpec(const std::string& word) { return withTypedSizes(word) || isArrayFile(word); }

double parseTimeout(const std::string& text) {
  const double seconds = parseAmount(text);
  if (seconds == 0) throw UsageError("it must be above 0; leave the flag out for no limit");
  return seconds;
}

Report compareWithProgress(const Arguments& arguments) {
  CheckOptions options = arguments.options.check.value_or(CheckOptions());
  options.emulatesFp16 = arguments.options.precision.type == Precision::Fp16;
  Progress progress;
  return compareModels(arguments.paths[0], arguments.paths[1], options, arguments.options.cost,
                       arguments.quiet ? StatusHandler() : std::bind_front(&Progress::showStatus, &progress));
}

Outcome compareAndPrint(const Arguments& arguments) {
  const auto& paths = arguments.paths;
  Outcome outcome;
  const Report& report = outcome.runs.emplace_back(compareWithProgress(arguments));
  const CheckReport& verdict = report.check ? *report.check : report.loss.value();
  if (arguments.printsTables()) {
    std::cout << formatCheck(verdict, wantsColour(), arguments.verbose);
    if (report.loss) std::cout << '\n' << formatLoss(report, wantsColour());
  }
  if (verdict.passed()) return outcome;
  const bool differs = verdict.outputs.empty() ||
                       std::ranges::count(verdict.outputs, OutputCheck::Status::Differs, &OutputCheck::status) > 0;
  std::string message =
      quote(paths[1]) + (differs ? " differs from " : " may differ from ") + quote(paths[0]) + ": " + verdict.mismatch;
  if (!verdict.firstDifference.empty()) message += "; the first shared tensor that differs: " + verdict.firstDifference;
  outcome.failures.push_back({Failure::Kind::Check, paths[1], std::move(message)});
  return outcome;
}

ExitCode runCompare(const Arguments& arguments) {
  arguments.requirePaths({"a model", "a second model"});
  return runReported(arguments, [&] { return compareAndPrint(arguments); });
}

}  // namespace

void addCheckFlags(Flags& flags, Arguments& arguments) {
  const auto loss = [&arguments]() -> CheckOptions& {
    std::optional<CheckOptions>& options = arguments.options.check;
    return options ? *options : options.emplace(CheckOptions{.onlyLoss = true});
  };
  // Any of the check's own settings turns it on.
  const auto check = [loss]() -> CheckOptions& {
    loss().onlyLoss = false;
    return loss();
  };
  flags.section("THE LOSS", {Mode::Compare});
  flags
      .names("--data", "PATH ...", "Real samples, to calibrate and to judge on: arrays, pictures, or folders of them",
             [loss](const std::string& path) { loss().data.emplace_back(path); })
      .belongs = isArrayFile;
  flags.value("--min-cosine", "X", "The least cosine similarity of each output; 0.99, or 0.9 for 4 bits",
              [check](const std::string& text) { check().minCosine = parseUpToOne(text); });
  flags.value("--max-kl", "X", "The largest KL divergence of class scores; 0.2, or 0.5 for 4 bits",
              [loss](const std::string& text) { loss().maxKl = parseAmount(text); });
  flags.value("--min-top1", "X", "The least share of rows whose best class stays the same",
              [loss](const std::string& text) { loss().minTop1 = parseUpToOne(text); });
  flags
      .toggle("--no-run", "Write a lossy result without running it, so that nothing limits its loss",
              arguments.options.noRun)
      .modes.clear();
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
  flags.value("--check-timeout", "SECONDS", "Fail if the check of a model takes longer than this",
              [check](const std::string& text) { check().timeoutSeconds = parseTimeout(text); });
  flags.toggle("--compare", "Run the check on the two models given, and write nothing",
               [&arguments] { arguments.command = runCompare; });
}

void settleChecking(Arguments& arguments) {
  Options& options = arguments.options;
  if (arguments.command != runSlim) return;
  if (options.noRun && (options.check || options.quantize.calibrate))
    throw UsageError(
        "--no-run excludes --calibrate, --data, the limits on the loss and the check, which run the model");
  const bool isLossy =
      options.quantize.isWanted() || options.precision.type == Precision::Fp16 || !options.variants.empty();
  if (isLossy || !options.check) return;
  if (options.check->maxKl || options.check->minTop1)
    throw UsageError("--max-kl and --min-top1 need --quantize, --fit-size, --variants, --dtype fp16 or --compare");
  options.check->onlyLoss = false;  // the samples can only be meant for the check
}

}  // namespace onnxslim::cli
