#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Makes nodes for one place in a graph. The functions of `ir/build.hpp` add those whose form depends on the opset.
/// A subclass only decides what becomes of a new node: a `Builder` infers it, and a `Patch` holds it back.
class NodeBuilder {
 public:
  /// For drafts that will belong to no graph.
  explicit NodeBuilder(Model& model) : model_(&model) {}
  /// With a `stem`, results are named after it and their operator.
  NodeBuilder(Model& model, Graph& graph, uint32_t position = 0, std::string stem = {})
      : model_(&model), graph_(&graph), position_(position), stem_(std::move(stem)) {}
  virtual ~NodeBuilder() = default;

  /// In the graph of `node`, and next to it in the order.
  static NodeBuilder beside(Model& model, const Node& node, std::string stem = {}) {
    return {model, *node.graph, node.position, std::move(stem)};
  }
  /// Where `value` is defined, so that all its readers can read the new nodes. For a constant, that is the main graph.
  static NodeBuilder after(Model& model, const Value& value);

  Model& model() const { return *model_; }
  /// The opset that new nodes are written for.
  virtual int opset() const { return model_->opset(); }
  /// Whether that opset has the operator, with the meaning that `Op` stands for.
  bool opsetHas(Op op) const;

  Node& addNode(Op op, Values inputs, Attributes attributes = {}, size_t outputCount = 1);
  Value* add(Op op, Values inputs, Attributes attributes = {}, std::string resultName = {});
  /// Adds a Cast. Its result has the input's shape.
  Value& addCast(Value& input, DataType type, std::string resultName = {});
  /// A node like `original` with other inputs. `changes` are set over its attributes; an empty one removes.
  Node& addLike(const Node& original, Values inputs, const Attributes& changes = {});
  /// Adds a draft from `draftLike`, with outputs like those of its original.
  Node& addCopy(const Node& original, Node& draft);

  /// A small one is shared with any equal constant.
  virtual Value* constant(const Tensor& tensor, const std::string& name = {});
  Value* list(const Ints& numbers) { return constant(Tensor::list(numbers)); }
  Value* scalar(DataType type, double number) { return constant(Tensor::scalar(type, number)); }
  /// What the subgraphs of new nodes must read in place of this value.
  virtual Value* capture(Value& outer) { return &outer; }

  /// A node that is not attached: it counts as no reader of its inputs until `Graph::add` takes it in.
  Node& draft(Op op, int version, Values inputs, Attributes attributes = {}, size_t outputCount = 1) const;
  /// A draft with the operator, the name and the metadata of `original`. It has no outputs yet.
  Node& draftLike(const Node& original, Values inputs, Attributes attributes) const;
  /// Gives the draft a new output for each one that `original` has, and omits those that it omits.
  void addOutputsLike(const Node& original, Node& draft) const;

 protected:
  /// Takes a new node into the graph. `original` is the node that it copies, or null.
  virtual void admit(Node& node, const Node* original);
  void setPosition(uint32_t position) { position_ = position; }

 private:
  int versionOf(Op op) const;

  Model* model_;
  Graph* graph_ = nullptr;
  uint32_t position_ = 0;
  std::string stem_;
};

}  // namespace onnxslim
