#include "check/trial_runs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "observe/segmented_run.hpp"

namespace onnxslim {
namespace {

void adapt(Outputs& outputs, const Outputs& like) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (like[i].empty()) continue;
    for (Tensor& item : outputs[i]) item = inPrecisionOf(like[i].front().type(), item);
  }
}

}  // namespace

InputSet StandIn::fitted(const IsolatedSession& session, InputSet inputs) const {
  const std::map<std::string, DataType>& taken = session.inputs();
  std::erase_if(inputs, [&](const NamedTensor& input) {
    return !taken.contains(input.name) && !std::ranges::find(original_.inputPorts, input.name, &Port::name)->fallback;
  });
  for (NamedTensor& input : inputs) {
    if (adaptsFloats_ && taken.contains(input.name)) input.tensor = inPrecisionOf(taken.at(input.name), input.tensor);
  }
  return inputs;
}

TrialRuns StandIn::runAll(const RunnableModel& model, RuntimeLevel level, const std::vector<Sample>& samples,
                          Watch& watch, const std::string& task) const {
  const std::string subject = task + (level == RuntimeLevel::Default ? " with the runtime's optimizations" : "");
  std::optional<IsolatedSession> session;
  try {
    watch.beginStep("loading " + subject);
    session.emplace(model.open(level));
  } catch (const RuntimeFailure& failure) {
    return {.refusal = failure.what()};
  }
  TrialRuns trial;
  for (const Sample& sample : samples) {
    TrialRuns::Run& result = trial.runs.emplace_back();
    watch.beginStep(fmt::format("running {}, set {} of {}", subject, trial.runs.size(), samples.size()));
    try {
      result.outputs = run(*session, sample.inputs, outputNamesOf(original_));
      if (adaptsFloats_) adapt(result.outputs, sample.outputs);
      if (limits) limits->blank(sample.inputs, result.outputs);
    } catch (const RunTooLong& failure) {
      result.failure = failure.what();
      trial.runs.resize(samples.size(), {.failure = failure.what()});  // one such wait is enough
      break;
    } catch (const RuntimeFailure& failure) {
      result.failure = failure.what();
    }
  }
  return trial;
}

}  // namespace onnxslim
