#pragma once

#include "check/candidate.hpp"
#include "check/trial_runs.hpp"

namespace onnxslim {

/// Whether a model is small enough to be loaded in one piece.
bool isLoadable(const Skeleton& model);

/// Runs a model on samples: in one piece if that is allowed, and else in segments.
/// All its functions throw CheckFailure if the process that runs the model dies.
class SampleRunner {
 public:
  struct Settings {
    /// The graph that the samples were made for. The model gives the outputs of the same names.
    const Graph& original;
    bool loadsWhole = true;
    Memory memory = Memory::Limited;
    Watch& watch;
  };
  /// Returns false to end the runs.
  using RunHandler = std::function<bool(size_t sample, TrialRuns::Run run)>;

  /// `inner` names further values to give after the outputs. Throws RuntimeFailure if the model cannot be loaded.
  SampleRunner(const Candidate& candidate, const std::vector<std::string>& inner, RuntimeLevel level,
               const Settings& settings);

  void runAll(std::span<const InputSet> samples, const RunHandler& onRun);
  /// Throws RuntimeFailure if the model refuses the inputs, and RunTooLarge so that smaller ones can be tried.
  Outputs run(const InputSet& inputs);

 private:
  void runUntilAborted(std::span<const InputSet> samples, const RunHandler& onRun);
  void runWhole(std::span<const InputSet> samples, const RunHandler& onRun);
  void runSegments(std::span<const InputSet> samples, const RunHandler& onRun);

  Settings settings_;
  RuntimeLevel level_;
  std::vector<std::string> names_;
  std::optional<RunnableModel> runnable_;
  std::optional<IsolatedSession> session_;
  /// In place of those two.
  std::unique_ptr<Model> model_;
};

[[noreturn]] inline void failFor(const RunAborted& abort) {
  throw CheckFailure(std::string("a run of the model ended early, since ") + abort.what());
}

/// Returns what `work` returns. A process that dies is never taken for a model that refuses its inputs.
template <typename Work>
decltype(auto) failingOnAbort(const Work& work) {
  try {
    return work();
  } catch (const RunAborted& abort) {
    failFor(abort);
  }
}

}  // namespace onnxslim
