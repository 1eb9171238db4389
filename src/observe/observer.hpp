#pragma once

#include "observe/runnable_model.hpp"
#include "samples/samples.hpp"

namespace onnxslim {

/// A model that is loaded in a child process, to see what it computes. To see values inside a Model, give this a clone
/// in which they are outputs. The constructors throw RuntimeFailure if the runtime refuses the model.
class Observer {
 public:
  /// Observes the outputs. Later changes to the model have no effect. The watch must outlive this.
  Observer(Model& model, Watch& watch, Memory memory = Memory::Limited);
  /// Observes these values of the main graph.
  Observer(const Skeleton& model, std::vector<std::string> values, Watch& watch, Memory memory);

  /// Gives all that is observed, in order.
  Outputs run(const InputSet& inputs) { return session_.run(inputs, observed_); }
  /// To ask for less, or to feed outputs back.
  IsolatedSession& session() { return session_; }

 private:
  std::vector<std::string> observed_;
  RunnableModel runnable_;
  IsolatedSession session_ = runnable_.open();
};

std::vector<std::string> outputNamesOf(const Graph& graph);

}  // namespace onnxslim
