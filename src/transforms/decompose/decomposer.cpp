#include "transforms/decompose/decomposer.hpp"

#include <numeric>

#include "rewrite/relayout.hpp"

namespace onnxslim {

Value* Decomposer::input(size_t index) const {
  if (node().input(index) == nullptr) throw Unconvertible("it lacks an input");
  return node().input(index);
}

const Shape& Decomposer::shapeOf(const Value* value) {
  if (value->shape() == nullptr) throw Unconvertible("the rank of its input is unknown");
  return *value->shape();
}

int64_t Decomposer::fixedSizeOf(const Value* value, size_t axis) {
  const Shape& shape = shapeOf(value);
  if (axis >= shape.size() || !shape[axis].isConstant() || shape[axis] == 0)
    throw Unconvertible("axis " + std::to_string(axis) + " of its input has no fixed size");
  return shape[axis].offset();
}

Ints Decomposer::axesFrom(int64_t first) const {
  if (first >= 0) first -= std::ssize(shapeOf(input()));
  constexpr int64_t kMostAxes = 64;
  if (first >= 0 || first < -kMostAxes) throw Unconvertible("its axis is out of range");
  Ints axes(static_cast<size_t>(-first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Value* Decomposer::number(double number, const Value* like) {
  const DataType type = like->type();
  if (!isFloat(type) && !isInteger(type)) throw Unconvertible("its input is not known to hold numbers");
  return scalar(type, number);
}

Value* Decomposer::cast(Value* value, DataType type) {
  if (!isKnown(type)) throw Unconvertible("the type of its input is unknown");
  return build::cast(*this, value, type);
}

Value* Decomposer::widen(Value* value) {
  if (!isKnown(value->type())) throw Unconvertible("the type of its input is unknown");
  return value->type() == DataType::Double ? value : cast(value, DataType::Float);
}

Value* Decomposer::reshape(Value* value, const Shape& shape) {
  const auto lean = leanTarget(value->shape(), shape, Prover(*node().graph));
  const auto target = lean ? constants(*lean) : std::nullopt;
  if (!target) throw Unconvertible("too many dims of its input are dynamic");
  return build::reshape(*this, value, *target);
}

Value* Decomposer::sizeOf(Value* value, int64_t axis) {
  const Shape* shape = value->shape();
  const auto index = shape != nullptr ? normalizeAxis(axis, shape->size()) : std::nullopt;
  const auto integer = [&](int64_t number) { return constant(Tensor::list({number}).reshaped({})); };
  if (index && (*shape)[*index].isConstant()) return integer((*shape)[*index].offset());
  return add(Op::Gather, {add(Op::Shape, {value}), integer(axis)});
}

Value* Decomposer::positionsAlong(Value* value, int64_t axis) {
  Value* size = sizeOf(value, axis);
  return add(Op::Range, {number(0, size), size, number(1, size)});
}

}  // namespace onnxslim
