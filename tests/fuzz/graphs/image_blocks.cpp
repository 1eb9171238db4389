#include <fmt/format.h>

#include <algorithm>

#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

bool isImage(const Flow& x) {
  return x.rank() == 4 && !x.shape[1].isDynamic && x.shape[1].number >= 1 && x.shape[1].number <= 16;
}

/// Keeps the size if `pad` is half the kernel.
Flow sameConv(Builder& b, const Flow& x, int64_t kernel, int64_t pad, int64_t groups = 1) {
  const int64_t channels = x.shape[1].number;
  Names inputs{x.name, b.weight({channels, channels / groups, kernel, kernel})};
  if (b.chance(60)) inputs.push_back(b.weight({channels}));
  Sizes shape = x.shape;
  if (2 * pad + 1 != kernel) shape = {x.shape[0], channels, b.unknown(), b.unknown()};
  return b.flow(shape, "Conv", inputs, fmt::format("group = {}, {}", groups, listAttribute("pads", Ints(4, pad))));
}

Flow channelNorm(Builder& b, const Flow& x) {
  const Ints dims{x.shape[1].number};
  return b.flow(x.shape, "BatchNormalization",
                {x.name, b.weight(dims), b.weight(dims), b.weight(dims), b.weight(dims, true)});
}

Flow padded(Builder& b, const Flow& x, const Ints& pads, const char* value) {
  Sizes shape = x.shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) shape[axis] = shape[axis] + (pads[axis] + pads[axis + x.rank()]);
  if (b.opset() < 11)
    return b.flow(shape, "Pad", {x.name}, fmt::format("{}, value: float = {}", listAttribute("pads", pads), value));
  return b.flow(shape, "Pad", {x.name, b.ints(pads), b.constant("float", value)});
}

Flow resized(Builder& b, const Flow& x, const Ints& scales) {
  Sizes shape = x.shape;
  std::string numbers;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = shape[axis] * scales[axis];
    numbers += fmt::format("{}{}.0", axis > 0 ? ", " : "", scales[axis]);
  }
  const std::string factors = b.constant(fmt::format("float[{}]", x.rank()), numbers);
  if (b.opset() == 10) return b.flow(shape, "Resize", {x.name, factors});
  return b.flow(shape, "Resize", {x.name, b.opset() < 13 ? b.constant("float[0]", "") : "\"\"", factors});
}

/// One node that has axes, or a few that broadcast.
Flow stepWithAxes(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  Flow result{{}, x.shape};
  Ints numbers(x.shape.size(), 1);
  numbers[axis] = 2;
  switch (b.between(0, 8)) {
    case 0:
      numbers.assign(2 * x.shape.size(), 0);
      numbers[axis + x.rank() * b.between(0, 1)] = 1;
      return padded(b, x, numbers, "0.5");
    case 1:
      result.shape[axis] = b.unknown();
      return {b.slice(x.name, b.spell(axis, x.rank()), 0, 2), result.shape};
    case 2:
      return b.binary("Mul", x, b.node("Sigmoid", {b.withAxes(b.oneOf({"ReduceSum", "ReduceMean"}), x.name, {axis})}));
    case 3:
      if (x.shape[axis].isDynamic || !x.isExact) return x;
      return b.binary("Add", x, b.cast(b.node("ArgMax", {x.name}, intAttribute("axis", axis)), DataType::Float));
    case 4:
      return b.opset() >= 10 ? resized(b, x, numbers) : x;
    case 5: {
      if (x.shape[axis].isDynamic || x.shape[axis].number % 2 != 0) return x;
      const Names parts =
          b.nodes("Split", {x.name}, intAttribute("axis", axis) + (b.opset() >= 18 ? ", num_outputs = 2" : ""), 2);
      result.shape[axis] = x.shape[axis].number / 2;
      return b.flow(result.shape, "Mul", {parts[0], b.node("Sigmoid", {parts[1]})});
    }
    case 6:
      result.shape[axis] = x.shape[axis] * 2;
      return b.flow(result.shape, "Tile", {x.name, b.ints(numbers)});
    default:
      numbers[axis] = x.shape[axis].isDynamic ? 1 : x.shape[axis].number;
      return b.unary("Tanh", b.binary("Add", x, b.weight(Ints(numbers.begin() + b.between(0, axis), numbers.end()))));
  }
}

Flow inOtherLayout(Builder& b, const Flow& x) {
  const Ints order = x.rank() == 4 && b.chance(60) ? Ints{0, 2, 3, 1} : b.permutation(x.rank());
  Flow inner = b.transpose(x, order);
  for (int64_t left = b.between(1, 3); left > 0; --left) inner = stepWithAxes(b, inner);
  if (x.rank() > 1 && b.chance(20)) {
    const int64_t axis = b.between(0, x.rank() - 1);
    inner.shape.erase(inner.shape.begin() + axis);
    return {b.withAxes("ReduceSum", inner.name, {axis}, "keepdims = 0"), inner.shape};
  }
  Ints back(order.size());
  for (int64_t axis = 0; axis < x.rank(); ++axis) back[order[axis]] = axis;
  return b.transpose(inner, b.chance(15) ? b.permutation(x.rank()) : back);
}

Flow inOtherShape(Builder& b, const Flow& x) {
  if (x.rank() < 2 || x.rank() > 4) return x;
  const int64_t axis = b.between(1, x.rank() - 1);
  Flow inner{{}, x.shape};
  if (b.chance(50)) {
    inner.shape.insert(inner.shape.begin() + axis, 1);
    inner.name = b.withAxes("Unsqueeze", x.name, {axis});
  } else {
    inner.shape = {1, 1};
    for (int64_t i = 0; i < x.rank(); ++i) inner.shape[i < axis ? 0 : 1] = inner.shape[i < axis ? 0 : 1] * x.shape[i];
    inner.name = b.node("Flatten", {x.name}, intAttribute("axis", axis));
  }
  const Size width = inner.shape.back();
  if (!width.isDynamic && width.number <= 64 && b.chance(60)) inner = b.binary("Add", inner, b.weight({width.number}));
  inner = b.chance(50) ? b.unary("Relu", inner) : b.binary("Mul", inner, b.unary("Sigmoid", inner).name);
  return b.reshape(inner, x.shape, x);
}

Flow shuffledPixels(Builder& b, const Flow& x) {
  if (!isImage(x)) return x;
  const int64_t channels = x.shape[1].number;
  const auto order = [&](const Ints& usual) { return b.nearMiss() ? Ints{0, 1, 2, 3, 5, 4} : usual; };
  if (channels % 4 == 0) {
    const bool depthLast = b.chance(50);
    const Sizes pieces = depthLast ? Sizes{x.shape[0], 2, 2, channels / 4, x.shape[2], x.shape[3]}
                                   : Sizes{x.shape[0], channels / 4, 2, 2, x.shape[2], x.shape[3]};
    const Flow moved =
        b.transpose(b.reshape(x, pieces, x), order(depthLast ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3}));
    const auto twice = [&](int64_t axis) { return b.node("Mul", {b.sizeOf(x, axis), b.ints({2})}); };
    const std::string target = b.concat({b.sizeOf(x, 0), b.ints({channels / 4}), twice(2), twice(3)}, 0);
    return b.flow({x.shape[0], channels / 4, x.shape[2] * 2, x.shape[3] * 2}, "Reshape", {moved.name, target});
  }
  const auto isEven = [](const Size& size) { return !size.isDynamic && size.number % 2 == 0; };
  if (!isEven(x.shape[2]) || !isEven(x.shape[3])) return x;
  const int64_t rows = x.shape[2].number / 2;
  const int64_t columns = x.shape[3].number / 2;
  const Flow moved =
      b.transpose(b.reshape(x, {x.shape[0], channels, rows, 2, columns, 2}, x), order({0, 3, 5, 1, 2, 4}));
  return b.reshape(moved, {x.shape[0], 4 * channels, rows, columns}, x);
}

Flow repeatedPixels(Builder& b, const Flow& input) {
  if (input.rank() != 4) return input;
  Flow x = input;
  const int64_t first = b.between(1, 2);
  for (const int64_t axis : {first, first + 1}) {
    const int64_t place = b.nearMiss() ? axis : axis + 1;
    Ints repeats(5, 1);
    repeats[place] = 2;
    const std::string tiled = b.node("Tile", {b.withAxes("Unsqueeze", x.name, {place}), b.ints(repeats)});
    Names sizes;
    for (int64_t i = 0; i < 4; ++i)
      sizes.push_back(i == axis ? b.node("Mul", {b.sizeOf(x, i), b.ints({2})}) : b.sizeOf(x, i));
    x.shape[axis] = x.shape[axis] * 2;
    x = b.flow(x.shape, "Reshape", {tiled, b.concat(sizes, 0)});
  }
  return x;
}

Flow resizedBySizes(Builder& b, const Flow& x) {
  if (x.rank() != 4 || b.opset() < 13) return x;
  Names sizes{b.sizeOf(x, 0), b.sizeOf(x, 1)};
  Sizes shape = x.shape;
  const int64_t factor = b.between(1, 3);
  const bool adds = b.nearMiss();
  for (const int64_t axis : {2, 3}) {
    sizes.push_back(b.node(adds ? "Add" : "Mul", {b.sizeOf(x, axis), b.ints({factor})}));
    shape[axis] = adds ? shape[axis] + factor : shape[axis] * factor;
  }
  const char* mode = b.oneOf({"nearest", "linear"});
  const char* coordinates = b.oneOf({"asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"});
  return b.flow(shape, "Resize", {x.name, "\"\"", "\"\"", b.concat(sizes, 0)},
                fmt::format("mode = \"{}\", coordinate_transformation_mode = \"{}\"", mode, coordinates));
}

Flow paddedPool(Builder& b, const Flow& input) {
  if (!isImage(input)) return input;
  const bool averages = b.chance(50);
  // The standard gives no result for a window that is larger than the padded image, so each axis gains 2 or more.
  const int64_t top = b.between(0, 2);
  const Flow x =
      padded(b, b.chance(60) ? sameConv(b, input, 1, 0) : input,
             {0, 0, top, b.between(1, 2), 0, 0, b.between(2 - top, 2), 1}, averages || b.chance(20) ? "0.0" : "-inf");
  std::string attributes = "kernel_shape = [3, 3], " + listAttribute("strides", Ints(2, b.between(1, 2)));
  if (b.chance(40)) attributes += ", pads = [1, 0, 1, 0]";
  if (averages && b.chance(50)) attributes += ", count_include_pad = 1";
  if (b.opset() >= 10 && b.chance(10)) attributes += ", ceil_mode = 1";
  return b.flow({x.shape[0], x.shape[1], b.unknown(), b.unknown()}, averages ? "AveragePool" : "MaxPool", {x.name},
                attributes);
}

Flow normalizedInput(Builder& b, const Flow& input) {
  if (!isImage(input)) return input;
  Flow x = input;
  for (int64_t left = b.between(1, 3); left > 0; --left) {
    const std::string op = b.oneOf({"Add", "Sub", "Mul", "Div"});
    x = b.chance(25) ? channelNorm(b, x)
                     : b.binary(op, x, b.weight({b.chance(70) ? x.shape[1].number : 1, 1, 1}, op == "Div"));
  }
  const Size width = x.shape[1] * x.shape[2] * x.shape[3];
  if (!width.isDynamic && width.number >= 1 && width.number <= 128 && b.chance(40))
    return linear(b, b.flow({x.shape[0], width}, "Flatten", {x.name}), 3);
  return sameConv(b, x, b.oneOf({1, 1, 2}), b.chance(20) ? 1 : 0, b.chance(30) ? x.shape[1].number : 1);
}

Flow parallelConvs(Builder& b, const Flow& x) {
  if (!isImage(x)) return x;
  const int64_t groups = x.shape[1].number % 2 == 0 && b.chance(40) ? 2 : 1;
  Flow sum = sameConv(b, x, 3, 1, groups);
  for (int64_t left = b.between(1, 2); left > 0; --left) {
    const int64_t kernel = b.oneOf({1, 1, 3, 5});
    sum = b.binary(
        "Add", sum,
        (b.chance(30) ? channelNorm(b, x) : sameConv(b, x, kernel, kernel / 2, b.nearMiss() ? 1 : groups)).name);
  }
  return sum;
}

Flow residualGate(Builder& b, const Flow& x) {
  if (!isImage(x)) return x;
  const Flow gate = b.unary("HardSigmoid", sameConv(b, x, 1, 0), b.oneOf({"", "alpha = 2.0, beta = 0.25"}));
  return b.binary("Add", b.binary("Mul", x, gate.name), b.nearMiss() ? gate.name : x.name);
}

}  // namespace

Blocks imageBlocks() {
  return {inOtherLayout,  inOtherLayout,  inOtherLayout, inOtherShape,    inOtherShape,  shuffledPixels,
          repeatedPixels, resizedBySizes, paddedPool,    normalizedInput, parallelConvs, residualGate};
}

}  // namespace onnxslim::fuzz
