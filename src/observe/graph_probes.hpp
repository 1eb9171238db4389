#pragma once

#include "ir/build.hpp"

namespace onnxslim {

/// Adds nodes to a model that measure it while it runs, in subgraphs too, and one more output for their results.
/// That output has an element for each probe: its largest reading, or -1 if its graph never ran.
class GraphProbes final : public NodeBuilder {
 public:
  /// Calls `atGraph` for each graph, and then `atNode` for each of its nodes. Gives the name of the new output.
  static std::string insert(Model& model, const std::function<void(GraphProbes&, Graph&)>& atGraph,
                            const std::function<void(GraphProbes&, Node&)>& atNode);

  /// Makes this the next element of the output. It must be a float32 vector of one number that is not negative.
  void record(Value* reading);

  /// To a vector, in a way that hides the rank from ONNX Runtime.
  Value* flatten(Value* x);

 protected:
  void admit(Node& node, const Node* original) override;

 private:
  struct Plan {
    const std::function<void(GraphProbes&, Graph&)>& atGraph;
    const std::function<void(GraphProbes&, Node&)>& atNode;
  };

  GraphProbes(Model& model, Graph& graph, const Plan& plan) : NodeBuilder(model, graph), graph_(graph), plan_(plan) {}

  /// The readings of this graph and of those in it, or null if there are none.
  Value* gatherReadings();
  void gatherFromBranches(Node& node);
  void gatherFromBody(Node& node);
  Value* unreached(const Ints& dims);

  Graph& graph_;
  const Plan& plan_;
  Values parts_;
  int64_t count_ = 0;
  /// The list {-1}, computed so that not even its length can be inferred.
  Value* flatShape_ = nullptr;
};

}  // namespace onnxslim
