#include "check/loss/sample_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "infer/inference.hpp"
#include "observe/segmented_run.hpp"
#include "proto/import.hpp"
#include "support/text.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

Value* valueNamed(Graph& graph, const std::string& name) {
  if (const auto port = std::ranges::find(graph.outputPorts, name, &Port::name); port != graph.outputPorts.end())
    return graph.outputs()[port - graph.outputPorts.begin()];
  for (const Node* node : graph.sort()) {
    for (Value* output : node->outputs) {
      if (output != nullptr && output->name == name) return output;
    }
  }
  throw RuntimeFailure("it has no output " + quote(name));
}

}  // namespace

bool isLoadable(const Skeleton& model) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30U;
  return weightBytesOf(model) <= kMostBytes || !whyOpaque(model).empty();
}

SampleRunner::SampleRunner(const Candidate& candidate, const std::vector<std::string>& inner, RuntimeLevel level,
                           const Settings& settings)
    : settings_(settings), level_(level), names_(outputNamesOf(settings.original)) {
  names_.insert(names_.end(), inner.begin(), inner.end());
  settings.watch.beginStep("loading it");
  if (!settings.loadsWhole) {
    model_ = importModel(deepCopy(candidate.model), true).model;
    completeFacts(*model_);
    return;
  }
  runnable_.emplace(inner.empty()
                        ? candidate.runnable(settings.watch, settings.memory)
                        : RunnableModel(withOutputs(candidate.model, inner), settings.watch, settings.memory));
  session_.emplace(failingOnAbort([&] { return runnable_->open(level); }));
}

void SampleRunner::runAll(std::span<const InputSet> samples, const RunHandler& onRun) {
  failingOnAbort([&] { runUntilAborted(samples, onRun); });
}

void SampleRunner::runUntilAborted(std::span<const InputSet> samples, const RunHandler& onRun) {
  session_ ? runWhole(samples, onRun) : runSegments(samples, onRun);
}

Outputs SampleRunner::run(const InputSet& inputs) {
  TrialRuns::Run result;
  const RunHandler keep = [&](size_t /*sample*/, TrialRuns::Run run) {
    result = std::move(run);
    return true;
  };
  try {
    runUntilAborted({&inputs, 1}, keep);
  } catch (const RunTooLarge&) {
    throw;
  } catch (const RunAborted& abort) {
    failFor(abort);
  }
  if (!result.failure.empty()) throw RuntimeFailure(result.failure);
  return std::move(result.outputs);
}

void SampleRunner::runWhole(std::span<const InputSet> samples, const RunHandler& onRun) {
  const StandIn standIn(settings_.original, true);
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    settings_.watch.beginStep(fmt::format("sample {} of {}", sample + 1, samples.size()));
    TrialRuns::Run run;
    try {
      run.outputs = standIn.run(*session_, samples[sample], names_);
    } catch (const RunAborted&) {
      throw;
    } catch (const RuntimeFailure& failure) {
      run.failure = failure.what();
    }
    if (!onRun(sample, std::move(run))) return;
  }
}

void SampleRunner::runSegments(std::span<const InputSet> samples, const RunHandler& onRun) {
  Observation observation{.level = level_, .memory = settings_.memory};
  for (const std::string& name : names_) observation.values.push_back(valueNamed(*model_->graph, name));
  std::vector<Outputs> outputs(samples.size(), Outputs(names_.size()));
  observation.onSighting = [&](const Sighting& seen) {
    for (size_t i = 0; i < names_.size(); ++i) {
      if (observation.values[i] != &seen.value) continue;
      outputs[seen.sample][i].clear();
      std::ranges::transform(seen.tensors, std::back_inserter(outputs[seen.sample][i]), spilled);
    }
  };
  const RunFailures failures = runInSegments(*model_, samples, observation, settings_.watch);
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    if (!onRun(sample, {std::move(outputs[sample]), failures.ofSamples[sample]})) return;
  }
}

}  // namespace onnxslim
