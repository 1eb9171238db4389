#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

/// Arithmetic on a list of one size that gives the same size.
std::string disguise(Builder& b, const std::string& size) {
  const int64_t k = b.between(1, 3);
  switch (b.between(0, 6)) {
    case 0:
      return b.node("Div", {b.node("Mul", {size, b.ints({k})}), b.ints({k})});
    case 1:
      return b.node("Add", {b.node("Sub", {size, b.ints({k})}), b.ints({k})});
    case 2:
      return b.node("Where", {b.node("Equal", {size, b.ints({-1})}), b.ints({1}), size});
    case 3:
      return b.withAxes("ReduceProd", b.concat({size, b.ints({1})}, 0), {0});
    default:
      return size;
  }
}

/// Any small number that follows from the shape, which may be negative.
std::string arithmetic(Builder& b, const Flow& x, int depth) {
  if (depth == 0) return b.chance(75) ? b.sizeOf(x, b.between(0, x.rank() - 1)) : b.ints({b.between(-3, 4)});
  const std::string left = arithmetic(b, x, depth - 1);
  const int64_t kind = b.between(0, 6);
  if (kind == 0) return b.node("Div", {left, b.ints({b.oneOf<int64_t>({1, 2, 3, -2})})});
  if (kind == 1 && b.opset() >= 10)
    return b.node("Mod", {left, b.ints({b.oneOf<int64_t>({2, 3, -3})})}, intAttribute("fmod", b.between(0, 1)));
  if (kind == 2) return b.node(b.oneOf({"Neg", "Abs"}), {left});
  const std::string right = arithmetic(b, x, depth - 1);
  if (kind == 3 && b.opset() >= 12) return b.node(b.oneOf({"Min", "Max"}), {left, right});
  if (kind == 4)
    return b.node("Where", {b.node(b.oneOf({"Less", "Greater", "Equal"}), {left, right}), right, b.ints({1})});
  return b.node(b.oneOf({"Add", "Sub", "Mul"}), {left, right});
}

Flow mergeAxes(Builder& b, const Flow& x) {
  if (x.rank() < 2) return x;
  const int64_t first = b.between(0, x.rank() - 2);
  Sizes shape;
  Names parts;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis == first + 1) continue;
    shape.push_back(axis == first ? x.shape[axis] * x.shape[axis + 1] : x.shape[axis]);
    if (axis != first) {
      parts.push_back(axis < first && b.chance(30) ? b.ints({0}) : disguise(b, b.sizeOf(x, axis)));
    } else {
      parts.push_back(b.chance(40) ? b.ints({-1}) : b.node("Mul", {b.sizeOf(x, axis), b.sizeOf(x, axis + 1)}));
    }
  }
  Flow merged = b.flow(shape, "Reshape", {x.name, b.concat(parts, 0)});
  if (b.chance(60)) return merged;
  return b.flow(x.shape, "Reshape",
                {b.chance(50) ? b.unary("Relu", merged).name : merged.name, b.node("Shape", {x.name})});
}

Flow splitAxis(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  if (x.shape[axis].isDynamic || x.shape[axis].number % 2 != 0 || x.rank() > 4) return x;
  Sizes shape = x.shape;
  shape[axis].number /= 2;
  shape.insert(shape.begin() + axis + b.between(0, 1), 2);
  return b.reshape(x, shape, x);
}

/// The same elements, with the sizes in another order.
Flow shuffleSizes(Builder& b, const Flow& x) {
  Sizes shape;
  for (const int64_t axis : b.permutation(x.rank())) shape.push_back(x.shape[axis]);
  return b.reshape(x, shape, x);
}

Flow expand(Builder& b, const Flow& x) {
  if (x.rank() > 4) return x;
  const int64_t axis = b.between(0, x.rank());
  Sizes shape = x.shape;
  shape.insert(shape.begin() + axis, b.chance(50) ? x.shape[b.between(0, x.rank() - 1)] : Size(b.between(1, 2)));
  Sizes asked = shape;
  for (int64_t i = 0; i <= x.rank(); ++i) asked[i] = i != axis && b.chance(40) ? Size(1) : asked[i];
  std::string target = b.shapeLike(asked, x);
  if (b.chance(40)) {
    const std::string ones = b.node("ConstantOfShape", {b.node("Shape", {target})}, "value = int64[1] {1}");
    target = b.node("Where", {b.node("Equal", {target, b.node("Mul", {ones, b.integer(-1)})}), ones, target});
  }
  return b.flow(shape, "Expand", {b.withAxes("Unsqueeze", x.name, {axis}), target});
}

Flow addFilled(Builder& b, const Flow& x) {
  const std::string shape = b.chance(50) ? b.node("Shape", {x.name}) : b.shapeLike(x.shape, x);
  const std::string filled = b.chance(50) ? b.node("Expand", {b.real(b.oneOf({0.0, 1.0, 0.5})), shape})
                                          : b.node("ConstantOfShape", {shape}, b.oneOf({"", "value = float[1] {1}"}));
  return b.binary(b.oneOf({"Add", "Mul", "Sub"}), x, filled);
}

Flow useRange(Builder& b, const Flow& x) {
  if (b.opset() < 11) return x;
  const int64_t axis = b.between(0, x.rank() - 1);
  const std::string size = b.withAxes("Squeeze", disguise(b, b.sizeOf(x, axis)), {0});
  const int64_t step = b.oneOf({1, 1, 2});
  const std::string range = b.node("Range", {b.integer(0), size, b.integer(step)});
  if (step == 1 && axis == x.rank() - 1) return b.binary("Add", x, b.node("Sin", {b.cast(range, DataType::Float)}));
  Sizes shape = x.shape;
  if (step != 1) shape[axis] = b.unknown();
  return b.flow(shape, "Gather", {x.name, range}, intAttribute("axis", axis));
}

Flow sliceBySize(Builder& b, const Flow& x) {
  if (b.opset() < 10) return x;
  const int64_t axis = b.between(0, x.rank() - 1);
  if (b.chance(30))
    return b.flow(x.shape, "Slice", {x.name, b.ints({0}), disguise(b, b.sizeOf(x, axis)), b.ints({axis})});
  Sizes shape = x.shape;
  shape[axis] = b.unknown();
  const std::string start = b.chance(50) ? b.ints({0}) : arithmetic(b, x, 1);
  const std::string end = b.chance(30) ? b.ints({INT64_MAX}) : arithmetic(b, x, 1);
  return b.flow(shape, "Slice", {x.name, start, end, b.ints({axis})});
}

Flow addArithmetic(Builder& b, const Flow& x) {
  const std::string number =
      b.chance(15) ? b.node("Size", {x.name}) : arithmetic(b, x, static_cast<int>(b.between(1, 3)));
  return b.binary("Add", x, b.node("Sin", {b.cast(number, DataType::Float)}));
}

Flow scaleBySize(Builder& b, const Flow& x) {
  const std::string size = b.node("Add", {b.sizeOf(x, b.between(0, x.rank() - 1)), b.ints({1})});
  return b.binary("Div", x, b.node("Sqrt", {b.cast(size, DataType::Float)}));
}

Flow reduce(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  const bool keeps = x.rank() == 1 || b.chance(60);
  Sizes shape = x.shape;
  shape[axis] = 1;
  if (!keeps) shape.erase(shape.begin() + axis);
  // ONNX Runtime ignores an axis that counts from the end if the tensor is empty.
  return {b.withAxes(b.oneOf({"ReduceSum", "ReduceMean"}), x.name, {axis}, intAttribute("keepdims", keeps ? 1 : 0)),
          shape};
}

}  // namespace

Blocks shapeBlocks() {
  return {mergeAxes, mergeAxes,   splitAxis,     shuffleSizes, expand, addFilled,
          useRange,  sliceBySize, addArithmetic, scaleBySize,  reduce};
}

}  // namespace onnxslim::fuzz
