#pragma once

#include "infer/inference.hpp"
#include "ir/build.hpp"
#include "target/profile.hpp"

namespace onnxslim {

/// Adds nodes that take over the work of one node, beside it. Their results have facts at once, so that the caller can
/// go on reasoning about them, and the model's origins lead from that node to them.
class Builder : public NodeBuilder {
 public:
  Builder(Model& model, Inference& inference, const Profile& target, Node& node, std::string stem = {})
      : NodeBuilder(model, *node.graph, node.position, std::move(stem)),
        inference_(inference),
        target_(target),
        node_(node) {}

  Node& node() const { return node_; }
  const Profile& target() const { return target_; }
  /// Whether both the opset and the target have the operator.
  bool allows(Op op) const { return target_.takes(op) && opsetHas(op); }

 protected:
  void infer(Node& added) { inference_.propose(added); }

  void admit(Node& added, const Node* original) override {
    infer(added);
    model().origins.noteSuccessor(node_, added);
    NodeBuilder::admit(added, original);
  }

 private:
  Inference& inference_;
  const Profile& target_;
  Node& node_;
};

}  // namespace onnxslim
