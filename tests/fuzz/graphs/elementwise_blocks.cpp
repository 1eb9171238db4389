#include <cmath>
#include <numbers>

#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

/// One of a pattern's constants, at times a wrong one.
std::string about(Builder& b, double number) {
  return b.real(b.nearMiss() ? number * 1.25 : number, b.chance(15) ? 1 : 0);
}

Flow scalars(Builder& b, const Flow& x) {
  Flow result = x;
  for (int64_t left = b.between(1, 3); left > 0; --left) {
    const std::string op = b.oneOf({"Mul", "Mul", "Div", "Add", "Sub"});
    const double number = b.oneOf({1.0, 1.0, -1.0, 0.5, 2.0, 0.3, op == "Div" ? 4.0 : 0.0});
    const std::string operand = b.real(number, b.between(0, 1) * b.between(0, x.rank()));
    result = op == "Sub" && b.chance(30) ? b.flow(x.shape, op, {operand, result.name}) : b.binary(op, result, operand);
  }
  return result;
}

Flow noOp(Builder& b, const Flow& x) {
  switch (b.between(0, 5)) {
    case 0:
      return b.unary(b.oneOf({"Identity", "Dropout", "Sum", "Max"}), x);
    case 1:
      return b.unary("Concat", x, "axis = 0");
    case 2:
      return b.binary("Pow", x, b.real(1));
    case 3:
      return b.flow(x.shape, b.oneOf({"Reshape", "Expand"}), {x.name, b.node("Shape", {x.name})});
    case 4:
      return b.flow(x.shape, "Where",
                    {b.cast(b.integer(b.between(0, 1)), DataType::Bool), x.name, b.unary("Neg", x).name});
    default:
      const std::string op = b.oneOf({"Relu", "Neg", "Abs"});
      return b.unary(op, b.unary(op, x));
  }
}

Flow casts(Builder& b, const Flow& x) {
  using enum DataType;
  b.rounds |= x.isExact;
  std::string value = x.name;
  for (int64_t left = b.between(1, 3); left > 0; --left) {
    value = b.cast(value, x.isExact ? b.oneOf({Float, Double, Int32, Int64, Int8, Bool}) : b.oneOf({Float, Double}));
  }
  return {b.cast(value, Float), x.shape, x.isExact};
}

/// Two nodes that are the same, or nearly.
Flow twins(Builder& b, const Flow& x) {
  const Flow first = b.unary("LeakyRelu", x, "alpha = 0.25");
  const Flow second = b.unary("LeakyRelu", x, b.oneOf({"alpha = 0.25", "alpha = 0.25", "alpha = 0.5", ""}));
  return b.binary("Add", b.unary("Tanh", first), second.name);
}

Flow plainActivation(Builder& b, const Flow& x) {
  return b.unary(b.oneOf({"Relu", "Tanh", "Sigmoid", "Softsign", "Elu"}), x);
}

Flow gated(Builder& b, const Flow& x) {
  const Flow source = b.nearMiss() ? b.unary("Neg", x) : x;
  switch (b.between(0, 4)) {
    case 0:
      return b.binary("Mul", x, b.unary("Tanh", b.unary("Softplus", source)).name);
    case 1:
      return b.binary("Mul", x, b.unary("Sigmoid", source).name);
    case 2:
      return b.binary("Mul", x, b.unary("Sigmoid", b.binary("Mul", source, about(b, 1.702))).name);
    case 3:
      return b.binary("Mul", x, b.unary("HardSigmoid", source, b.chance(20) ? "" : "alpha = 0.16666667").name);
    default:
      const Flow shifted = b.binary("Add", source, about(b, 3));
      const Flow clipped = b.opset() < 11
                               ? b.unary("Clip", shifted, "min = 0.0, max = 6.0")
                               : b.flow(x.shape, "Clip", {shifted.name, b.real(0), b.real(b.nearMiss() ? 5 : 6)});
      return b.binary("Div", b.binary("Mul", x, clipped.name), about(b, 6));
  }
}

Flow erfCurve(Builder& b, const Flow& x) {
  constexpr double kRoot = std::numbers::sqrt2;
  return b.unary("Erf", b.chance(60) ? b.binary("Div", x, about(b, kRoot)) : b.binary("Mul", x, about(b, 1 / kRoot)));
}

Flow tanhCurve(Builder& b, const Flow& x) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  if (b.chance(30)) {
    const Flow square = b.binary("Mul", b.binary("Mul", x, about(b, 0.044715)), x.name);
    const Flow factor = b.binary("Add", square, about(b, 1));
    return b.unary("Tanh", b.binary("Mul", b.binary("Mul", x, about(b, slope)), factor.name));
  }
  const Flow cube = b.chance(60) ? b.binary("Pow", x, b.real(b.nearMiss() ? 2 : 3))
                                 : b.binary("Mul", b.binary("Mul", x, x.name), x.name);
  const Flow sum = b.binary("Add", b.binary("Mul", cube, about(b, 0.044715)), x.name);
  return b.unary("Tanh", b.binary("Mul", sum, about(b, slope)));
}

Flow gelu(Builder& b, const Flow& input) {
  const bool hasBias = !input.shape.back().isDynamic && b.chance(50);
  const Flow x = hasBias ? b.binary("Add", input, b.weight({b.nearMiss() ? 1 : input.shape.back().number})) : input;
  if (b.opset() >= 20 && b.chance(30)) return b.unary("Gelu", x, b.oneOf({"", "approximate = \"tanh\""}));
  const Flow curve = b.chance(50) ? erfCurve(b, x) : tanhCurve(b, x);
  const Flow gate = b.binary("Add", curve, about(b, 1));
  const std::string half = about(b, 0.5);
  if (b.chance(35)) return b.binary("Mul", b.binary("Mul", x, gate.name), half);
  return b.chance(50) ? b.binary("Mul", b.binary("Mul", x, half), gate.name)
                      : b.binary("Mul", b.binary("Mul", gate, half), x.name);
}

/// A subgraph of constants only.
Flow addFolded(Builder& b, const Flow& x) {
  if (x.shape.back().isDynamic) return x;
  const Flow table = b.transpose({b.weight({x.shape.back().number, 3}), {x.shape.back(), 3}}, {1, 0});
  const std::string row = b.chance(50) ? b.node("Gather", {table.name, b.integer(b.between(0, 2))})
                                       : b.withAxes("ReduceMean", table.name, {0}, "keepdims = 0");
  return b.binary("Add", x, b.node(b.oneOf({"Cos", "Exp", "Floor", "Identity"}), {row}));
}

}  // namespace

Blocks elementwiseBlocks() { return {scalars, scalars, noOp, casts, twins, plainActivation, gated, gelu, addFolded}; }

}  // namespace onnxslim::fuzz
