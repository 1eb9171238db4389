#pragma once

#include "observe/observer.hpp"
#include "samples/decoder_limits.hpp"
#include "samples/samples.hpp"

namespace onnxslim {

/// What came of loading a model once, and running it on each input set in turn.
struct TrialRuns {
  /// Why the runtime refused the model. There are no runs then.
  std::string refusal;

  struct Run {
    Outputs outputs;
    /// Why there are no outputs.
    std::string failure;
  };
  std::vector<Run> runs;
};

/// Runs models in the place of the one that the samples are from.
class StandIn {
 public:
  /// With `adaptsFloats`, a port may be fp16 in one model and fp32 in the other. The graph must outlive this.
  StandIn(const Graph& original, bool adaptsFloats) : original_(original), adaptsFloats_(adaptsFloats) {}

  /// `task` says for the status what is run, as in "the result". The outputs get the types of the samples' outputs.
  TrialRuns runAll(const RunnableModel& model, RuntimeLevel level, const std::vector<Sample>& samples, Watch& watch,
                   const std::string& task) const;

  /// A model that has dropped an input is not fed it.
  InputSet fitted(const IsolatedSession& session, InputSet inputs) const;
  Outputs run(IsolatedSession& session, InputSet inputs, const std::vector<std::string>& outputs) const {
    return session.run(fitted(session, std::move(inputs)), outputs);
  }

  /// If there are any, `runAll` applies them to each run's outputs.
  std::optional<DecoderLimits> limits;

 private:
  const Graph& original_;
  bool adaptsFloats_;
};

}  // namespace onnxslim
