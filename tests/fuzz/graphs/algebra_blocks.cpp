#include <fmt/format.h>

#include <algorithm>

#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

Flow clipped(Builder& b, const Flow& x, std::optional<double> low, std::optional<double> high) {
  if (b.opset() < 11) {
    const std::string bounds = low && high ? fmt::format("min = {:.2f}, max = {:.2f}", *low, *high)
                                           : fmt::format("{} = {:.2f}", low ? "min" : "max", low ? *low : *high);
    return b.unary("Clip", x, bounds);
  }
  Names inputs{x.name, low ? b.real(*low) : "\"\""};
  if (high) inputs.push_back(b.real(*high));
  return b.flow(x.shape, "Clip", inputs);
}

Flow clamps(Builder& b, const Flow& input) {
  const auto bound = [&] { return b.oneOf({-1.0, -0.25, 0.0, 0.25, 0.5, 6.0}); };
  Flow x = input;
  for (int64_t left = b.between(2, 4); left > 0; --left) {
    const int64_t kind = b.between(0, 4);
    if (kind == 0) {
      x = b.unary("Relu", x);
    } else if (kind == 1) {
      x = b.chance(50) ? clipped(b, x, bound(), 6) : clipped(b, x, std::nullopt, bound());
    } else {
      const bool isRow = !x.shape.back().isDynamic && b.chance(25);
      x = b.binary(b.oneOf({"Min", "Max"}), x,
                   isRow ? b.weight({x.shape.back().number}) : b.real(bound(), b.between(0, 1)));
    }
  }
  return x;
}

Flow spelledHardSigmoid(Builder& b, const Flow& x) {
  if (b.chance(40))
    return clipped(b, b.binary("Add", b.binary("Mul", x, b.real(0.2)), b.real(0.5)), b.nearMiss() ? 0.25 : 0, 1);
  const Flow gate = clipped(b, b.binary(b.oneOf({"Add", "Add", "Sub"}), x, b.real(3)), 0, b.nearMiss() ? 5 : 6);
  return b.binary("Div", b.chance(30) ? b.binary("Mul", gate, x.name) : gate, b.real(6));
}

Flow spelledPRelu(Builder& b, const Flow& x) {
  const Flow negative =
      b.chance(60) ? b.unary("Relu", b.nearMiss() ? x : b.unary("Neg", x)) : b.binary("Min", x, b.real(0));
  const std::string slope = b.weight({x.shape.back().isDynamic ? 1 : x.shape.back().number});
  const Flow scaled = b.binary("Mul", negative, slope);
  return b.binary(b.oneOf({"Add", "Sub"}), b.unary("Relu", x), scaled.name);
}

Flow logOfSoftmax(Builder& b, const Flow& x) {
  const int64_t axis = b.spell(b.between(0, x.rank() - 1), x.rank());
  return b.unary("Log", b.unary("Softmax", b.unary("Tanh", x), intAttribute("axis", axis)));
}

Flow unitVectors(Builder& b, const Flow& input) {
  const Flow x = b.binary("Add", b.unary("Tanh", input), b.real(2));
  const std::string op = b.oneOf({"ReduceL1", "ReduceL2"});
  return b.binary("Div", x,
                  b.withAxes(op, b.nearMiss() ? b.unary("Exp", x).name : x.name, {b.between(0, x.rank() - 1)}));
}

Flow reducedOnce(Builder& b, const Flow& x, const std::string& op) {
  const int64_t axis = b.between(0, x.rank() - 1);
  const bool keeps = x.rank() == 1 || b.chance(50);
  Flow result{b.withAxes(op, x.name, {axis}, intAttribute("keepdims", keeps ? 1 : 0)), x.shape};
  result.shape[axis] = 1;
  if (keeps) return result;
  result.shape.erase(result.shape.begin() + axis);
  if (b.chance(50)) return result;
  const int64_t place = b.chance(80) ? axis : b.between(0, result.rank());
  result.shape.insert(result.shape.begin() + place, 1);
  return {b.withAxes("Unsqueeze", result.name, {place}), result.shape};
}

Flow reductions(Builder& b, const Flow& input) {
  const std::string op = b.oneOf({"ReduceSum", "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"});
  const Flow x = reducedOnce(b, b.unary("Tanh", input), op);
  return b.chance(70) ? reducedOnce(b, x, b.nearMiss() ? "ReduceSum" : op) : x;
}

Flow fills(Builder& b, const Flow& x) {
  const std::string value = fmt::format("value = float[1] {{{}}}", b.oneOf({"0.0", "1.0", "2.5", "-3.0"}));
  if (b.chance(50)) {
    const std::string integers = b.cast(b.node("ConstantOfShape", {b.node("Shape", {x.name})}, value), DataType::Int32);
    return b.binary("Add", x, b.cast(integers, DataType::Float));
  }
  const std::string large = b.node("ConstantOfShape", {b.ints({80, 64})}, value);
  const std::string total = b.node(b.oneOf({"ReduceSum", "ReduceMean", "ReduceMax"}), {large}, "keepdims = 0");
  return b.binary("Add", x, b.node("Sin", {total}));
}

Flow partsOfConcat(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  const int64_t size = x.shape[axis].number;
  if (x.shape[axis].isDynamic || size < 1) return x;
  const std::string whole = b.concat({b.unary("Tanh", x).name, x.name}, b.spell(axis, x.rank()));
  const int64_t start = b.oneOf({int64_t{0}, size, b.between(0, 2 * size - 1)});
  Flow part{{}, x.shape};
  part.shape[axis] = std::min(b.oneOf<int64_t>({size, 1}), 2 * size - start);
  part.name = part.shape[axis] == 1 && b.chance(50)
                  ? b.node("Gather", {whole, b.ints({b.spell(start, 2 * size)})}, intAttribute("axis", axis))
                  : b.slice(whole, axis, start, start + part.shape[axis].number);
  return part;
}

Flow joinedGathers(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  if (x.shape[axis].isDynamic || x.shape[axis].number < 1) return x;
  const auto rows = [&](const std::string& source) {
    const Ints indices{b.between(0, x.shape[axis].number - 1), b.between(0, x.shape[axis].number - 1)};
    return b.node("Gather", {source, b.ints(indices)}, intAttribute("axis", axis));
  };
  const std::string first = rows(x.name);
  Sizes shape = x.shape;
  shape[axis] = 4;
  return {b.concat({first, rows(b.nearMiss() ? b.unary("Neg", x).name : x.name)}, axis), shape};
}

/// `x[start:end] = f(x[start:end])` on the first axis, or on the second one if the first is static too.
Flow sliceAssignment(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, std::min<int64_t>(x.rank() - 1, 1));
  const auto isSmall = [](const Size& size) { return !size.isDynamic && size.number >= 1 && size.number <= 8; };
  if (b.opset() < 11 || !isSmall(x.shape[0]) || !isSmall(x.shape[axis])) return x;
  const int64_t start = b.between(0, x.shape[axis].number - 1);
  const int64_t end = b.between(start + 1, x.shape[axis].number);
  std::string numbers;
  for (int64_t row = 0; row < (axis == 0 ? 1 : x.shape[0].number); ++row) {
    for (int64_t i = start; i < end; ++i)
      numbers += (numbers.empty() ? "" : ", ") + (axis == 0 ? std::to_string(i) : fmt::format("{}, {}", row, i));
  }
  const std::string type = axis == 0 ? fmt::format("int64[{},1]", end - start)
                                     : fmt::format("int64[{},{},2]", x.shape[0].number, end - start);
  const std::string updates = b.node("Tanh", {b.slice(x.name, axis, start, end)});
  return b.flow(x.shape, "ScatterND", {x.name, b.constant(type, numbers), updates},
                b.opset() >= 16 && b.nearMiss() ? "reduction = \"add\"" : "");
}

Flow recurrence(Builder& b, const Flow& x) {
  if (x.rank() != 3 || x.shape[2].isDynamic || x.shape[2].number < 1) return x;
  const std::string op = b.oneOf({"LSTM", "GRU", "RNN"});
  const int64_t gates = op == "LSTM" ? 8 : (op == "GRU" ? 6 : 2);
  const std::string state =
      b.node("Expand", {b.filled({1, 1, 2}, b.nearMiss() ? 0.5 : 0), b.shapeLike({1, x.shape[1], 2}, x)});
  const Names inputs{x.name, b.weight({1, gates, x.shape[2].number}), b.weight({1, gates, 2}), "\"\"", "\"\"", state};
  return b.flow({x.shape[0], 1, x.shape[1], 2}, op, inputs, "hidden_size = 2");
}

Flow throughOptional(Builder& b, const Flow& x) {
  if (b.opset() < 15) return x;
  const std::string optional = b.node("Optional", {x.name});
  const std::string isThere = b.cast(b.node("OptionalHasElement", {optional}), DataType::Float);
  return b.binary("Add", b.flow(x.shape, "OptionalGetElement", {optional}), isThere);
}

Flow einsum(Builder& b, const Flow& x) {
  if (b.opset() < 12 || x.rank() > 4) return x;
  const std::string letters = std::string("abcd").substr(0, x.shape.size());
  Sizes shape = x.shape;
  if (x.rank() == 3 && b.chance(50)) {
    shape[2] = shape[1];
    const Flow other = b.transpose(b.unary("Tanh", x), {0, 2, 1});
    return b.flow(shape, "Einsum", {x.name, other.name},
                  b.oneOf({"equation = \"abc,acd->abd\"", "equation = \"...bc,...cd->...db\""}));
  }
  const int64_t axis = b.chance(70) ? x.rank() - 1 : b.between(0, x.rank() - 1);
  if (shape[axis].isDynamic || shape[axis].number < 1) return x;
  std::string result = letters;
  result[axis] = 'z';
  const bool isTurned = b.chance(50);
  const std::string term = isTurned ? std::string{'z', letters[axis]} : std::string{letters[axis], 'z'};
  const int64_t depth = b.nearMiss() ? 1 : shape[axis].number;
  shape[axis] = 3;
  return b.flow(shape, "Einsum", {x.name, b.weight(isTurned ? Ints{3, depth} : Ints{depth, 3})},
                fmt::format("equation = \"{},{}->{}\"", letters, term, result));
}

/// A product of batches, spelled with one batch axis.
Flow flatBatches(Builder& b, const Flow& x) {
  if (x.rank() != 4 || x.shape[1].isDynamic) return x;
  const auto flat = [&](const Flow& operand) {
    const std::string target = b.concat({b.ints({-1}), b.sizeOf(operand, 2), b.sizeOf(operand, 3)}, 0);
    return b.node("Reshape", {operand.name, target});
  };
  const std::string left = flat(x);
  const std::string product = b.node("MatMul", {left, flat(b.transpose(b.unary("Tanh", x), {0, 1, 3, 2}))});
  const Sizes shape{x.shape[0], x.shape[1], x.shape[2], x.shape[2]};
  return b.flow(shape, "Reshape", {product, b.shapeLike(shape, x)});
}

/// A norm on the rows of a linear layer's result.
Flow normBehindReshape(Builder& b, const Flow& x) {
  if (x.rank() != 3 || x.shape[2].isDynamic || x.shape[2].number < 1) return x;
  const Flow product = linear(b, x, 4);
  if (b.chance(30)) return b.binary(b.oneOf({"Mul", "Sub"}), product, b.weight({4}));
  const int64_t channels = b.oneOf({4, 4, 2});
  const Ints dims{channels};
  const std::string rows = b.node("Reshape", {product.name, b.ints({-1, channels})});
  const std::string normed =
      b.node("BatchNormalization", {rows, b.weight(dims), b.weight(dims), b.weight(dims), b.weight(dims, true)});
  return b.flow(product.shape, "Reshape", {normed, b.shapeLike(product.shape, x)});
}

Flow partialRotary(Builder& b, const Flow& x) {
  if (b.opset() < 23 || x.rank() != 4 || x.shape[3].isDynamic || x.shape[3].number < 3) return x;
  const std::string angles = b.node("Expand", {b.weight({1, 1, 1}), b.shapeLike({x.shape[0], x.shape[2], 1}, x)});
  const std::string front = b.slice(x.name, 3, 0, 2);
  const std::string turned = b.node("RotaryEmbedding", {front, b.node("Cos", {angles}), b.node("Sin", {angles})});
  return {b.concat({turned, b.slice(x.name, 3, 2, INT64_MAX)}, 3), x.shape};
}

}  // namespace

Blocks algebraBlocks() {
  return {clamps,     clamps,      spelledHardSigmoid, spelledPRelu,  logOfSoftmax,    unitVectors, reductions,
          reductions, fills,       partsOfConcat,      joinedGathers, sliceAssignment, recurrence,  throughOptional,
          einsum,     flatBatches, normBehindReshape,  partialRotary};
}

}  // namespace onnxslim::fuzz
