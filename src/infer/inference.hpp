#pragma once

#include "infer/context.hpp"
#include "ir/model.hpp"

namespace onnxslim {

/// Derives each value's fact from the model's inputs. Facts only ever get sharper, so rewrites may keep them.
class Inference {
 public:
  /// Called before and after each node of a whole run is inferred. It may add assumptions.
  using Visitor = std::function<void(const Node&)>;

  explicit Inference(Model& model, Visitor visitor = {}) : model_(model), visitor_(std::move(visitor)) {}

  /// Goes over the whole model, and again for as long as that teaches something.
  void run();
  /// How often `run` was called.
  size_t runs() const { return runs_; }
  /// Infers one node of a graph again, but not its subgraphs. True if a fact changed.
  bool update(Node& node);
  /// Gives facts to the outputs of a node that is only proposed for its graph.
  void propose(Node& node);

 private:
  using Facts = std::vector<Fact>;

  void inferGraph(Graph& graph);
  Facts derive(Node& node, size_t* assumptionCount);
  bool adopt(Node& node, Facts facts, size_t* assumptionCount);
  Fact complete(Fact fact, const Value& value, Learner& prover);
  Fact factOfInput(const Port& port);
  Fact withSymbols(Fact fact);

  // In control_flow.cpp.
  Facts inferNested(Node& node);
  Facts inferIf(Node& node);
  Facts inferLoop(Node& node);
  Facts inferScan(Node& node);
  Facts inferCall(Node& node);
  Facts inferIteration(Graph& body, Facts inputs, size_t firstState, size_t firstResult, size_t stateCount);

  Model& model_;
  Visitor visitor_;
  size_t assumptionCount_ = 0;
  size_t runs_ = 0;
  int loopDepth_ = 0;
  int callDepth_ = 0;
};

/// Infers the model, unless nothing has changed since that was last done.
void completeFacts(Model& model);

/// For a change after which what was known may be false, such as new shapes or types.
void forgetFacts(Model& model);

}  // namespace onnxslim
