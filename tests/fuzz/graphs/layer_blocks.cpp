#include <fmt/format.h>

#include <algorithm>

#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

bool hasNarrowAxis(const Flow& x, int64_t axis) { return !x.shape[axis].isDynamic && x.shape[axis].number <= 32; }

Flow batchNorm(Builder& b, const Flow& x) {
  if (x.rank() < 2 || !hasNarrowAxis(x, 1)) return x;
  const Ints dims{x.shape[1].number};
  return b.flow(x.shape, "BatchNormalization",
                {x.name, b.weight(dims), b.weight(dims), b.weight(dims), b.weight(dims, true)},
                b.oneOf({"", "epsilon = 0.1"}));
}

/// Scales and shifts by channel, or at times along another axis.
Flow affine(Builder& b, Flow x) {
  for (int64_t left = b.between(0, 3); left > 0; --left) {
    if (b.chance(35)) {
      x = batchNorm(b, x);
      continue;
    }
    const int64_t axis = b.chance(15) ? b.between(0, x.rank() - 1) : 1;
    Ints dims(x.shape.size(), 1);
    if (hasNarrowAxis(x, axis) && b.chance(80)) dims[axis] = x.shape[axis].number;
    if (axis > 0 && b.chance(50)) dims.erase(dims.begin());
    const std::string op = b.oneOf({"Add", "Mul", "Sub", "Div"});
    x = b.binary(op, x, b.weight(dims, op == "Div"));
  }
  return x;
}

Flow pad(Builder& b, const Flow& x) {
  Ints pads(2 * x.shape.size());
  Sizes shape = x.shape;
  for (int64_t axis = b.nearMiss() ? 0 : 2; axis < x.rank(); ++axis) {
    pads[axis] = b.between(0, 2);
    pads[axis + x.rank()] = b.nearMiss() && pads[axis] > 0 ? -1 : b.between(0, 1);
    shape[axis] = shape[axis] + (pads[axis] + pads[axis + x.rank()]);
  }
  const std::string mode = b.chance(10) ? "mode = \"edge\"" : "mode = \"constant\"";
  const double value = b.chance(10) ? 1 : 0;
  if (b.opset() < 11)
    return b.flow(shape, "Pad", {x.name},
                  fmt::format("{}, {}, value = {:.1f}", mode, listAttribute("pads", pads), value));
  Names inputs{x.name, b.ints(pads)};
  if (value != 0 || b.chance(50)) inputs.push_back(b.real(value));
  return b.flow(shape, "Pad", inputs, mode);
}

Flow convolve(Builder& b, const Flow& input) {
  if (input.rank() < 3 || input.rank() > 4 || !hasNarrowAxis(input, 1)) return input;
  const Flow x = b.chance(35) ? pad(b, input) : b.chance(15) ? batchNorm(b, input) : input;
  const int64_t channels = x.shape[1].number;
  const int64_t groups = channels % 2 == 0 && b.chance(30) ? 2 : 1;
  const int64_t filters = groups * b.between(1, 3);
  const bool transposes = b.chance(25);
  const int64_t kernel = b.oneOf({1, 2, 3, 3});
  const size_t axes = x.shape.size() - 2;
  Ints dims = transposes ? Ints{channels, filters / groups} : Ints{filters, channels / groups};
  dims.resize(x.shape.size(), kernel);
  Names inputs{x.name, b.weight(dims)};
  if (b.chance(50)) inputs.push_back(b.weight({filters}));
  const std::string padding = b.chance(15) && !transposes
                                  ? b.oneOf({"auto_pad = \"SAME_UPPER\"", "auto_pad = \"VALID\""})
                                  : listAttribute("pads", Ints(2 * axes, transposes ? 0 : kernel / 2));
  const std::string strides = listAttribute("strides", Ints(axes, b.oneOf({1, 1, 2})));
  Sizes shape{x.shape[0], filters};
  while (shape.size() < x.shape.size()) shape.push_back(b.unknown());
  return affine(b, b.flow(shape, transposes ? "ConvTranspose" : "Conv", inputs,
                          fmt::format("group = {}, {}, {}", groups, padding, strides)));
}

Flow gemm(Builder& b, const Flow& x, int64_t width, bool plain) {
  const int64_t depth = x.shape[1].number;
  const bool turnsA = !plain && b.chance(20);
  const bool turnsB = b.chance(50);
  Names inputs{turnsA ? b.transpose(x, {1, 0}).name : x.name,
               b.weight(turnsB ? Ints{width, depth} : Ints{depth, width})};
  if (b.opset() < 11 || b.chance(70))
    inputs.push_back(b.weight(plain ? Ints{width} : b.oneOf<Ints>({{width}, {1, width}, {1}})));
  const char* factors = b.chance(plain ? 5 : 40) ? b.oneOf({", alpha = 0.5", ", beta = 2.0", ", beta = 0.0"}) : "";
  return b.flow({x.shape[0], width}, "Gemm", inputs,
                fmt::format("transA = {:d}, transB = {:d}{}", turnsA, turnsB, factors));
}

Flow dense(Builder& b, const Flow& x) {
  if (x.rank() < 2 || !hasNarrowAxis(x, x.rank() - 1)) return x;
  const int64_t width = b.oneOf({1, 3, 4, 8});
  if (x.rank() > 2) return linear(b, x, width);
  return affine(b, b.chance(50) ? gemm(b, x, width, false) : linear(b, x, width));
}

Flow square(Builder& b, const Flow& x) {
  return b.chance(60) ? b.binary("Pow", x, b.real(2)) : b.binary("Mul", x, x.name);
}

Flow spelledNorm(Builder& b, const Flow& x, int64_t axis, bool centres) {
  const auto mean = [&](const Flow& of) { return b.withAxes("ReduceMean", of.name, {b.spell(axis, x.rank())}); };
  const Flow centered = centres ? b.binary("Sub", x, mean(x)) : x;
  const std::string variance = mean(square(b, b.nearMiss() ? x : centered));
  const std::string epsilon = b.real(b.oneOf({1e-3, 1e-2, 0.5}));  // large, so that a flat row magnifies no rounding
  const std::string deviation = b.nearMiss() ? b.node("Add", {b.node("Sqrt", {variance}), b.real(0.5)})
                                             : b.node("Sqrt", {b.node("Add", {variance, epsilon})});
  if (b.chance(60)) return b.binary("Div", centered, deviation);
  return b.binary("Mul", centered,
                  b.chance(50) ? b.node("Reciprocal", {deviation}) : b.node("Div", {b.real(1), deviation}));
}

Flow layerNorm(Builder& b, const Flow& input) {
  if (input.shape.back().isDynamic || input.shape.back().number < 3) return input;
  const Ints dims{input.shape.back().number};
  Flow x = b.binary("Add", b.unary("Tanh", input), b.weight(dims));
  if (b.chance(50)) x = b.binary("Add", x, b.chance(15) ? b.weight({1, dims[0]}) : b.unary("Softsign", input).name);
  if (x.rank() == 1) x = {b.node("Flatten", {x.name}, "axis = 0"), {1, dims[0]}};
  Flow result;
  if (b.opset() >= 17 && b.chance(35)) {
    result = b.flow(x.shape, "LayerNormalization", {x.name, b.weight(dims), b.weight(dims)}, "epsilon = 0.01");
  } else {
    result = spelledNorm(b, x, b.nearMiss() ? x.rank() - 2 : x.rank() - 1, b.chance(65));
    if (b.chance(85)) result = b.binary("Mul", result, b.weight(b.nearMiss() ? Ints{1} : dims));
    if (b.chance(70)) result = b.binary("Add", result, b.weight(dims));
  }
  return b.chance(30) ? b.binary("Add", result, x.name) : result;
}

Flow normOfAnyAxis(Builder& b, const Flow& input) {
  const Flow x = b.unary("Tanh", input);
  const int64_t axis = b.between(0, x.rank() - 1);
  return spelledNorm(b, x, axis, b.chance(65));
}

Flow groupNorm(Builder& b, const Flow& input) {
  if (input.rank() != 4 || !hasNarrowAxis(input, 1) || input.shape[1].number % 2 != 0) return input;
  const Size area = input.shape[2] * input.shape[3];
  if (area.isDynamic || area.number == 0) return input;  // ONNX Runtime's InstanceNormalization crashes on an empty one
  const Flow x = b.unary("Tanh", input);
  const std::string grouped = b.node("Reshape", {x.name, b.ints({0, 2, -1})});
  const std::string scale = b.chance(15) ? b.weight({2}) : b.filled({2}, 1);
  const std::string normal = b.node("InstanceNormalization", {grouped, scale, b.filled({2}, 0)}, "epsilon = 0.01");
  const Ints dims{x.shape[1].number, 1, 1};
  const Flow restored = b.flow(x.shape, "Reshape", {normal, b.node("Shape", {x.name})});
  return b.binary("Add", b.binary("Mul", restored, b.weight(dims)), b.weight(dims));
}

/// The only weights that are large enough to be quantized.
Flow feedForward(Builder& b, const Flow& x) {
  if (x.rank() < 2 || !hasNarrowAxis(x, x.rank() - 1) || x.shape.back().number < 4) return x;
  const int64_t narrow = x.shape.back().number;
  const int64_t wide = b.oneOf({256, 272});  // the second leaves a short last block
  const std::string hidden = b.node("Tanh", {b.node("MatMul", {b.node("Tanh", {x.name}), b.weight({narrow, wide})})});
  return b.binary("Mul", b.flow(x.shape, "MatMul", {hidden, b.weight({wide, narrow})}), b.real(1.0 / 64));
}

}  // namespace

Flow linear(Builder& b, const Flow& x, int64_t width) {
  const int64_t depth = x.shape.back().number;
  Sizes shape = x.shape;
  shape.back() = width;
  if (x.rank() == 3 && b.chance(25)) {
    const Flow rows = b.flow({x.shape[0] * x.shape[1], depth}, "Reshape", {x.name, b.ints({-1, depth})});
    const Flow product = b.chance(60) ? gemm(b, rows, width, true) : linear(b, rows, width);
    return b.reshape(product, shape, x);
  }
  const std::string matrix = b.chance(15) ? b.node("Transpose", {b.weight({width, depth})}) : b.weight({depth, width});
  const Flow product = b.flow(shape, "MatMul", {x.name, matrix});
  return b.chance(70) ? b.binary("Add", product, b.weight({b.nearMiss() ? 1 : width})) : product;
}

Blocks layerBlocks() {
  return {feedForward, convolve, convolve, dense, dense, layerNorm, layerNorm, normOfAnyAxis, groupNorm, batchNorm};
}

}  // namespace onnxslim::fuzz
