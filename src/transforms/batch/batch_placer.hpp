#pragma once

#include <unordered_map>

#include "ir/build.hpp"
#include "transforms/batch/placement.hpp"

namespace onnxslim::batch {

/// Knows where each value holds the batch, and adds the nodes that bring it elsewhere.
class BatchPlacer {
 public:
  /// The new size is a number, or a symbol that `noteSize` says where to find.
  BatchPlacer(Model& model, int64_t oldSize, Dim newSize)
      : model_(model), oldSize_(oldSize), newSize_(std::move(newSize)), builder_(model) {}

  /// New nodes go beside this one.
  void workAt(const Node& node) { builder_ = NodeBuilder::beside(model_, node, "batch"); }
  Value* add(Op op, Values inputs, Attributes attributes = {});

  /// Null for a value that all samples share.
  const Placement* placeOf(const Value* value) const;
  /// Makes `value` one that had this shape with the old batch, and holds the batch here.
  Value* settle(Value* value, const Shape& shape, const Placement& place);
  void noteSize(const Dim& size, Value& value, size_t axis) { sources_.try_emplace(size, &value, axis); }
  /// The value's dims may be read off it from now on.
  void noteSizesOf(Value& value);

  /// The shape with the new batch.
  Shape grown(Shape shape, const Placement& place) const;
  /// An int64 list of these dims.
  Value* list(const Shape& dims);
  Value* reshape(Value* value, const Shape& shape);

  /// A version of the value that had `shape` with the old batch, and holds the batch at `place`. That shape may have
  /// further axes of 1. A dim of 1 at the place is broadcast to `size`, and a shared value is repeated for each sample.
  Value* arrange(Value* value, Shape shape, const Placement& place, const Dim& size);

 private:
  bool canCompute(const Dim& dim) const;
  Value* compute(const Dim& dim);
  Value* repeat(Value* value, const Shape& shape, const Placement& place);
  Value* move(Value* value, const Shape& shape, const Placement& place, const Dim& size);
  Value* transposeBlocks(Value* value, const Shape& blocks);

  Model& model_;
  int64_t oldSize_;
  Dim newSize_;
  NodeBuilder builder_;
  std::unordered_map<const Value*, Placement> places_;
  /// For each dim, a value of the main graph and an axis of it that has this size.
  std::unordered_map<Dim, std::pair<Value*, size_t>, DimHash> sources_;
};

}  // namespace onnxslim::batch
