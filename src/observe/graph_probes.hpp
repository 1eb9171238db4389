#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Adds nodes to a model that measure it while it runs, in subgraphs too, and one more output for their results.
/// That output has an element for each probe: its largest reading, or -1 if its graph never ran.
class GraphProbes {
 public:
  /// Calls `atGraph` for each graph, and then `atNode` for each of its nodes. Gives the name of the new output.
  static std::string insert(Model& model, const std::function<void(GraphProbes&, Graph&)>& atGraph,
                            const std::function<void(GraphProbes&, Node&)>& atNode);

  /// Makes this the next element of the output. It must be a float32 vector of one number that is not negative.
  void record(Value* reading);

  Value* add(Op op, Values inputs, Attributes attributes = {});
  Value* list(const Ints& numbers) { return &model_.sharedConstant(Tensor::list(numbers)); }
  Value* reshape(Value* x, const Ints& dims) { return add(Op::Reshape, {x, list(dims)}); }
  /// `type` is that of a reduction, such as "ReduceL2".
  Value* reduce(const std::string& type, Value* x, int64_t axis);
  /// To a vector, in a way that hides the rank from ONNX Runtime.
  Value* flatten(Value* x);

 private:
  struct Plan {
    const std::function<void(GraphProbes&, Graph&)>& atGraph;
    const std::function<void(GraphProbes&, Node&)>& atNode;
  };

  GraphProbes(Model& model, Graph& graph, const Plan& plan) : model_(model), graph_(graph), plan_(plan) {}

  /// The readings of this graph and of those in it, or null if there are none.
  Value* build();
  void gatherFromBranches(Node& node);
  void gatherFromBody(Node& node);
  Value* unreached(const Ints& dims);

  Model& model_;
  Graph& graph_;
  const Plan& plan_;
  Values parts_;
  int64_t count_ = 0;
  /// The list {-1}, computed so that not even its length can be inferred.
  Value* flatShape_ = nullptr;
  uint32_t position_ = 0;
};

}  // namespace onnxslim
