#pragma once

#include <unordered_map>

#include "ir/model.hpp"

namespace onnxslim {

/// Copies nodes and whole graphs, within one model or into another. It copies the structure; a subclass decides what
/// else a copy takes from its source.
class GraphCloner {
 public:
  /// With a `call`, the sources are part of its function, and references to attributes get the call's values.
  explicit GraphCloner(Model& target, const Node* call = nullptr) : target_(target), call_(call) {}
  GraphCloner(const GraphCloner&) = delete;
  GraphCloner& operator=(const GraphCloner&) = delete;
  virtual ~GraphCloner() = default;

  /// Copies will read `copy` where their sources read `source`. Null leaves the input out.
  /// A graph's input that is left out in this way stays so when the graph is copied.
  void map(const Value& source, Value* copy) { copies_[&source] = copy; }
  Values copiesOf(Values sources);

  /// `owner` is the node that will hold the copy, if any.
  virtual Graph& copyGraph(Graph& source, Node* owner);
  /// Adds a copy to `graph`. The nodes that `source` reads must have been copied.
  void copyNode(const Node& source, Graph& graph, uint32_t position);

 protected:
  Model& target() const { return target_; }
  /// The attribute itself or, if it refers to one of the call, that one. Null if the call gives none and has no
  /// default.
  const Attribute* resolve(const Attribute& attribute) const;

  /// Gives a new value its name and whatever else it takes from its source.
  virtual void fillValue(const Value& source, Value& copy) = 0;
  /// Has the last word on a copy that has its inputs and attributes. If it returns false, the copy is dropped, and the
  /// subclass must have mapped the source's outputs.
  virtual bool finishNode(const Node& source, Node& copy) = 0;
  /// What copies read in place of a value that is defined outside the copied nodes, such as a constant.
  virtual Value* outerValueFor(Value& source) { return &source; }
  virtual void copyAttribute(const Attribute& source, Node& copy);

 private:
  Values defineIn(Graph& graph, const Values& sources);

  Model& target_;
  const Node* call_;
  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace onnxslim
