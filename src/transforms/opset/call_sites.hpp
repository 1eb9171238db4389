#pragma once

#include <span>
#include <unordered_map>

#include "ir/model.hpp"

namespace onnxslim {

/// What the calls of the local functions tell of their bodies, which have no facts of their own.
class CallSites {
 public:
  /// The model's facts must be up to date.
  explicit CallSites(Model& model);

  /// The functions that the main graph calls, directly or not, in the model's order. No others are written.
  const std::vector<Function*>& functions() const { return called_; }
  /// A node of a body as each call sees it, with facts and with attributes filled in. Empty if some call is unknown.
  std::span<Node* const> instancesOf(const Node& node) const;
  /// The value's own fact or, in a body, the type and the dims on which all calls agree.
  Fact factOf(const Value& value) const;

 private:
  void visitCalls(Graph& graph);
  void match(const Graph& body, const Graph& expansion);
  void match(const Values& values, const Values& copies);

  std::vector<Function*> called_;
  std::unordered_map<const Node*, std::vector<Node*>> instances_;
  std::unordered_map<const Value*, Fact> facts_;
  bool isComplete_ = true;
};

}  // namespace onnxslim
