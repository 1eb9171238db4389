#include <fmt/format.h>
#include <fmt/ranges.h>

#include "graphs/blocks.hpp"

// Scales are powers of two, so sums of quantized numbers are exact and no rewrite may move one across a step.
namespace onnxslim::fuzz {
namespace {

Flow quantizeAndBack(Builder& b, const Flow& x, bool isSigned) {
  b.rounds = true;
  const std::string scale = b.real(b.oneOf({0.0625, 0.0625, 0.25}));
  const std::string zero =
      isSigned ? b.constant("int8", b.oneOf({"0", "0", "-3"})) : b.constant("uint8", b.oneOf({"128", "128", "0"}));
  const std::string integers = b.node("QuantizeLinear", {x.name, scale, zero});
  Flow result = b.flow(x.shape, "DequantizeLinear", {integers, scale, zero});
  result.isExact = true;
  return result;
}

/// Stored as integers, or as floats before a pair as in training.
std::string quantizedWeight(Builder& b, const Ints& dims, int64_t channelAxis) {
  if (b.chance(25)) return quantizeAndBack(b, {b.weight(dims), Sizes(dims.begin(), dims.end())}, true).name;
  Ints numbers(static_cast<size_t>(elementCount(dims).value()));
  for (int64_t& number : numbers) number = b.between(-8, 8);
  const std::string integers =
      b.constant(fmt::format("int8[{}]", fmt::join(dims, ",")), fmt::to_string(fmt::join(numbers, ", ")));
  if (b.opset() < 13 || b.chance(60))
    return b.node("DequantizeLinear", {integers, b.real(0.125), b.constant("int8", "0")});
  const int64_t channels = dims[channelAxis];
  const std::string zeros = fmt::to_string(fmt::join(Ints(static_cast<size_t>(channels), 0), ", "));
  return b.node("DequantizeLinear",
                {integers, b.filled({channels}, 0.125), b.constant(fmt::format("int8[{}]", channels), zeros)},
                intAttribute("axis", channelAxis));
}

/// Keeps quantized numbers exact.
Flow quantizedLayer(Builder& b, const Flow& x) {
  const int64_t kind = b.between(0, 5);
  Sizes shape = x.shape;
  if (kind <= 1 && x.rank() >= 2 && !shape.back().isDynamic && shape.back().number <= 32) {
    shape.back() = 4;
    return b.flow(shape, "MatMul", {x.name, quantizedWeight(b, {x.shape.back().number, 4}, 1)});
  }
  if (kind <= 2 && x.rank() == 4 && !shape[1].isDynamic && shape[1].number <= 32) {
    shape[1] = 2;
    return b.flow(shape, "Conv", {x.name, quantizedWeight(b, {2, x.shape[1].number, 1, 1}, 0)});
  }
  if (kind == 3) return b.unary(b.oneOf({"Relu", "Identity"}), x);
  if (kind == 4) return b.binary(b.oneOf({"Add", "Mul"}), x, b.chance(50) ? x.name : quantizedWeight(b, {1}, 0));
  const Flow moved = b.transpose(x, b.permutation(x.rank()));
  return b.chance(50) ? moved : b.reshape(moved, x.shape, x);
}

/// Layout nodes with a pair after each, mostly with the same parameters.
Flow movedBetweenPairs(Builder& b, const Flow& input) {
  if (b.opset() < 10 || !input.isExact) return input;
  const bool isSigned = b.chance(50);
  const bool transposes = b.chance(50);
  Flow x = quantizeAndBack(b, input, isSigned);
  for (int64_t left = 2; left > 0 && x.rank() < 6; --left) {
    Flow moved =
        transposes ? b.transpose(x, b.permutation(x.rank())) : Flow{b.withAxes("Unsqueeze", x.name, {0}), x.shape};
    if (!transposes) moved.shape.insert(moved.shape.begin(), 1);
    x = quantizeAndBack(b, moved, isSigned);
  }
  return x;
}

Flow halfPrecision(Builder& b, const Flow& input) {
  if (b.opset() < 13) return input;
  b.usesHalf = true;
  const auto half = [&](const std::string& name) { return b.cast(name, DataType::Float16); };
  std::string x = half(b.unary("Tanh", input).name);
  const Size width = input.shape.back();
  for (int64_t left = b.between(0, 3); left > 0; --left) {
    const int64_t kind = b.between(0, 4);
    if (kind == 0 && !width.isDynamic && width.number <= 8) {
      x = b.node("MatMul", {x, half(b.weight({width.number, width.number}))});
    } else if (kind == 1 && !width.isDynamic) {
      x = b.node("Add", {x, half(b.weight({width.number}))});
    } else if (kind == 2) {
      x = b.node("Mul", {x, half(b.real(b.oneOf({1.0, 0.5, 0.3})))});
    } else if (kind == 3) {
      x = half(b.node("Softsign", {b.cast(x, DataType::Float)}));
    } else {
      x = b.node(b.oneOf({"Relu", "Identity", "Sigmoid"}), {x});
    }
  }
  return {b.cast(x, DataType::Float), input.shape};
}

}  // namespace

Flow quantized(Builder& b, const Flow& input) {
  if (b.opset() < 10) return input;
  if (!input.isExact) return quantizedLayer(b, input);
  const bool isSigned = b.chance(50);
  Flow x = quantizeAndBack(b, input, isSigned);
  for (int64_t left = b.between(0, 3); left > 0; --left) {
    x = quantizeAndBack(b, b.chance(15) ? x : quantizedLayer(b, x), isSigned);
  }
  return x;
}

Blocks precisionBlocks() { return {quantized, movedBetweenPairs, halfPrecision}; }

}  // namespace onnxslim::fuzz
