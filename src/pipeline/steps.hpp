#pragma once

#include "onnxslim/onnxslim.hpp"
#include "pipeline/step_runner.hpp"

// The lists of steps that make up a run. They refer to the options, which must outlive them. `input` names the model in
// errors.
namespace onnxslim {

/// The changes that the user asks for before any rule runs.
Steps editSteps(const Options& options, const std::filesystem::path& input);

/// For a model of this opset. It ends with the rules; `finishSteps` must follow.
Steps slimSteps(const Options& options, const std::filesystem::path& input, int opset);

/// Raises the opset as far as the quantized weights will need, so that these rules can make use of it.
Step opsetForWeights(const Options& options, std::vector<Phase> phases);

/// The end of every branch: tidies up, legalizes for the target, and repairs its known faults. Some repairs compare the
/// model with what it was, so make these steps before the others run.
Steps finishSteps(const Options& options, Model& before);

/// Whether a copy of a model of this opset would not be what was asked for.
bool asksForChange(const Options& options, int opset);

/// Runs the steps, with the profile and the limits that the options give.
void runSteps(const Steps& steps, Model& model, const Options& options, Report& report, Stopwatch& stopwatch);

/// Edits, slims and finishes a model that has just been imported from `report.before.path`.
void slimModel(Model& model, const Options& options, Report& report, Stopwatch& stopwatch,
               Rewriter::Filter filter = {});

}  // namespace onnxslim
