#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Makes nodes for one place in a graph. Rules reach it through their Patch; transforms use it directly.
class NodeBuilder {
 public:
  /// For drafts that will belong to no graph.
  explicit NodeBuilder(Model& model) : model_(&model) {}
  NodeBuilder(Model& model, Graph& graph, uint32_t position = 0)
      : model_(&model), graph_(&graph), position_(position) {}

  /// In the graph of `node`, and next to it in the order.
  static NodeBuilder beside(Model& model, const Node& node) { return {model, *node.graph, node.position}; }
  /// Where `value` is defined, so that all its readers can read the new nodes. For a constant, that is the main graph.
  static NodeBuilder after(Model& model, const Value& value);

  /// Adds a node to the graph, in the version that the model's opset holds, and returns its one result.
  Value& add(Op op, Values inputs, Attributes attributes = {}, std::string resultName = {}) const;
  /// Adds a Cast. Its result has the input's shape.
  Value& addCast(Value& input, DataType type, std::string resultName) const;

  /// A node that is not attached: it counts as no reader of its inputs until `Graph::add` takes it in.
  Node& draft(Op op, int version, Values inputs, Attributes attributes = {}, size_t outputCount = 1) const;
  /// A draft with the operator, the name and the metadata of `original`. It has no outputs yet.
  Node& draftLike(const Node& original, Values inputs, Attributes attributes) const;
  /// Gives the draft a new output for each one that `original` has, and omits those that it omits.
  void addOutputsLike(const Node& original, Node& draft) const;

 private:
  Model* model_;
  Graph* graph_ = nullptr;
  uint32_t position_ = 0;
};

}  // namespace onnxslim
