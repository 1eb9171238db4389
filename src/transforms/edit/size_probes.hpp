#pragma once

#include <set>
#include <unordered_set>

#include "transforms/edit/dim_change.hpp"

namespace onnxslim {

/// Finds out which axes of a graph follow the changed dims, by inferring its shapes for several sizes of them.
/// The new sizes alone would not show it: 32 x 48 and 48 x 32 have the same number of pixels.
class SizeProbes {
 public:
  /// The model must still declare the old sizes, and stays as it is.
  SizeProbes(Model& model, const DimChanges& changes);

  /// A copy with the old sizes and without calls. All other functions take its nodes and values.
  Graph& graph() const { return *old_->graph; }
  /// The same node with the changed dims doubled.
  const Node& doubled(const Node& node) const;

  /// Whether this axis follows the changed dims.
  bool follows(const Value& value, size_t axis) const;
  /// Whether any axis does.
  bool follows(const Value* value) const;
  /// The size of this axis, if it is one number whatever the changed dims are.
  std::optional<int64_t> fixedSize(const Value& value, size_t axis) const;
  /// The old size of this axis, if it is a number and the axis follows the changed dims.
  std::optional<int64_t> oldSize(const Value& value, size_t axis) const;
  /// Its new size, if all the changed dims get numbers.
  std::optional<int64_t> wantedSize(const Value& value, size_t axis) const;
  /// Whether the graph reads a changed size off a tensor, and gives it to a node such as Reshape or Slice.
  bool computesSizes() const { return computesSizes_; }
  /// Whether the value is a constant, or a list of sizes that the changed dims do not affect.
  bool isFixed(const Value* value) const;
  /// Whether some axis that follows the changed dims had this size, which is above 1.
  bool isOldSize(int64_t size) const { return oldSizes_.contains(size); }
  /// Whether the changed dims may reach the value, and its shape cannot be derived.
  bool isUntraced(const Value* value) const { return untraced_.contains(value); }

 private:
  void survey(Graph& graph);
  void surveyNode(Node& node);
  bool isDerived(const Dim& dim) const;
  bool differs(const Value& value, size_t axis, const ModelClone& probe) const;

  std::unique_ptr<Model> old_;
  ModelClone doubled_;
  /// With the new sizes, and half the old one for a dim that becomes dynamic.
  ModelClone wanted_;
  bool wantsNumbers_ = true;
  bool computesSizes_ = false;
  std::set<uint32_t> inputSymbols_;
  std::set<int64_t> oldSizes_;
  std::unordered_set<const Value*> fromInputs_;
  /// Values that the new sizes reach. A stride may round a small change away, and what follows is then as it was.
  std::unordered_set<const Value*> reached_;
  std::unordered_set<const Value*> untraced_;
};

}  // namespace onnxslim
