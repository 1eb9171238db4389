#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

/// Another layout in which a group of nodes could work. A value in that layout is called *changed*.
class LayoutChange {
 public:
  LayoutChange() = default;
  LayoutChange(const LayoutChange&) = delete;
  LayoutChange& operator=(const LayoutChange&) = delete;
  virtual ~LayoutChange() = default;

  /// Whether the node can take its data changed, and give its results changed.
  virtual bool suits(const Node& node) const = 0;
  /// Whether an operand or a result of such a node is the same in both layouts.
  virtual bool spares(const Value& value) const = 0;
  /// Whether the node's results are the same in both layouts, whatever their shape.
  virtual bool endsAt(const Node& /*node*/) const { return false; }

  /// Whether the node is a layout node that becomes one with a node that makes or undoes the change.
  virtual bool mergesWith(const Node& node) const = 0;
  /// These two take such a node. Its result is its operand changed, or its operand is its result changed.
  virtual bool isMadeBy(const Node& node) const = 0;
  virtual bool isUndoneBy(const Node& node) const = 0;

  /// The others add nodes to the patch, and give null if they cannot.
  virtual Value* change(Value* value, Patch& patch) const = 0;
  virtual Tensor change(const Tensor& constant) const = 0;
  /// Computes `original` from its changed form or, if `reader` is not null, what that merging node makes of it.
  virtual Value* restore(Value* changed, const Value& original, const Node* reader, Patch& patch) const = 0;
  /// A node like `node`, for these inputs, of which the data are changed.
  virtual Node* adapt(const Node& node, Values inputs, Patch& patch) const = 0;
};

/// Whether the input is data, and not a parameter such as a bound or a list of axes.
inline bool isDataInput(const Node& node, size_t index) {
  return index == 0 || broadcasts(node.op) || node.op == Op::Concat || node.op == Op::PRelu;
}

inline bool worksOnEachElement(Op op) { return isElementwise(op) || op == Op::Clip || op == Op::PRelu; }

/// Among the nodes around `seed`, changes the layout of those for which that leaves the fewest layout nodes.
Verdict changeRegion(Value& seed, const LayoutChange& change, Patch& patch);

/// These try the layout on one side of a layout node for the nodes on its other side.
/// Without `crossesAxes`, a Transpose crosses only nodes that are no sign of a pattern in their present layout.
Verdict transposeRegion(Node& transpose, bool crossesAxes, Patch& patch);
Verdict reshapeRegion(Node& reshape, Patch& patch);

}  // namespace onnxslim
