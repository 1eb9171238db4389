#include "transforms/decompose/sketch.hpp"

#include <algorithm>
#include <numeric>

#include "ir/node_builder.hpp"
#include "proto/schema.hpp"
#include "rewrite/relayout.hpp"

namespace onnxslim {

Value* Sketch::input(size_t index) const {
  if (node_.input(index) == nullptr) throw Unconvertible("it lacks an input");
  return node_.input(index);
}

const Shape& Sketch::shapeOf(const Value* value) {
  if (value->shape() == nullptr) throw Unconvertible("the rank of its input is unknown");
  return *value->shape();
}

int64_t Sketch::fixedSizeOf(const Value* value, size_t axis) {
  const Shape& shape = shapeOf(value);
  if (axis >= shape.size() || !shape[axis].isConstant() || shape[axis] == 0)
    throw Unconvertible("axis " + std::to_string(axis) + " of its input has no fixed size");
  return shape[axis].offset();
}

Ints Sketch::axesFrom(int64_t first) const {
  if (first >= 0) first -= std::ssize(shapeOf(input()));
  constexpr int64_t kMostAxes = 64;
  if (first >= 0 || first < -kMostAxes) throw Unconvertible("its axis is out of range");
  Ints axes(static_cast<size_t>(-first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value* Sketch::add(Op op, Values inputs, Attributes attributes) {
  const int version = schemaVersion({}, std::string(typeOf(op)), std::max(kOpset, model_.opset()));
  Node& added = NodeBuilder::beside(model_, node_).draft(op, version, std::move(inputs), std::move(attributes));
  node_.graph->add(added);
  inference_.update(added);
  return added.output();
}

Value* Sketch::number(double number, const Value* like) {
  const DataType type = like->type();
  if (!isFloat(type) && !isInteger(type)) throw Unconvertible("its input is not known to hold numbers");
  return constant(Tensor::scalar(type, number));
}

Value* Sketch::cast(Value* value, DataType type) {
  if (!isKnown(type)) throw Unconvertible("the type of its input is unknown");
  return value->type() == type ? value : add(Op::Cast, {value}, {{"to", static_cast<int64_t>(type)}});
}

Value* Sketch::widen(Value* value) {
  if (!isKnown(value->type())) throw Unconvertible("the type of its input is unknown");
  return value->type() == DataType::Double ? value : cast(value, DataType::Float);
}

Value* Sketch::reshape(Value* value, const Shape& shape) {
  const auto lean = leanTarget(value->shape(), shape, Prover(*node_.graph));
  const auto target = lean ? constants(*lean) : std::nullopt;
  if (!target) throw Unconvertible("too many dims of its input are dynamic");
  return add(Op::Reshape, {value, list(*target)});
}

Value* Sketch::transpose(Value* value, const Ints& permutation) {
  return add(Op::Transpose, {value}, {{"perm", permutation}});
}

Value* Sketch::sizeOf(Value* value, int64_t axis) {
  const Shape* shape = value->shape();
  const auto index = shape != nullptr ? normalizeAxis(axis, shape->size()) : std::nullopt;
  const auto integer = [&](int64_t number) { return constant(Tensor::list({number}).reshaped({})); };
  if (index && (*shape)[*index].isConstant()) return integer((*shape)[*index].offset());
  return add(Op::Gather, {add(Op::Shape, {value}), integer(axis)});
}

Value* Sketch::positionsAlong(Value* value, int64_t axis) {
  Value* size = sizeOf(value, axis);
  return add(Op::Range, {number(0, size), size, number(1, size)});
}

}  // namespace onnxslim
