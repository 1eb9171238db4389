#pragma once

#include "infer/inference.hpp"
#include "transforms/opset/conversion.hpp"

namespace onnxslim {

/// Adds the nodes that do the work of one node. They are written as in one opset, whatever the model's is, and have
/// facts at once. Whatever cannot be done throws Unconvertible.
class Sketch {
 public:
  static constexpr int kOpset = 18;

  /// The node must be of that opset or a newer one.
  Sketch(Model& model, Inference& inference, const Node& node) : model_(model), inference_(inference), node_(node) {}

  Model& model() const { return model_; }
  const Node& node() const { return node_; }
  /// Throws if the node leaves it out.
  Value* input(size_t index = 0) const;
  /// These two throw if it is not known.
  static const Shape& shapeOf(const Value* value);
  static int64_t fixedSizeOf(const Value* value, size_t axis);
  /// The first input's axes from `first` on, which may count from the end.
  Ints axesFrom(int64_t first) const;

  Value* add(Op op, Values inputs, Attributes attributes = {});
  Value* constant(const Tensor& tensor) { return &model_.sharedConstant(tensor); }
  Value* list(const Ints& numbers) { return constant(Tensor::list(numbers)); }
  /// A scalar in the type of `like`.
  Value* number(double number, const Value* like);
  Value* cast(Value* value, DataType type);
  /// As float32, unless it is float64.
  Value* widen(Value* value);
  Value* reshape(Value* value, const Shape& shape);
  Value* transpose(Value* value, const Ints& permutation);
  /// The size of one axis, as an int64 scalar.
  Value* sizeOf(Value* value, int64_t axis);
  /// The int64 numbers from 0 up to that size.
  Value* positionsAlong(Value* value, int64_t axis);

 private:
  Model& model_;
  Inference& inference_;
  const Node& node_;
};

}  // namespace onnxslim
