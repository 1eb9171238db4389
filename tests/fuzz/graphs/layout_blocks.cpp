#include <algorithm>
#include <numeric>

#include "graphs/blocks.hpp"

namespace onnxslim::fuzz {
namespace {

Flow transposeOnce(Builder& b, const Flow& x) {
  if (b.chance(10)) return b.flow({x.shape.rbegin(), x.shape.rend()}, "Transpose", {x.name});
  return b.transpose(x, b.permutation(x.rank()));
}

Flow transposeAndBack(Builder& b, const Flow& x) {
  const Ints order = b.permutation(x.rank());
  Flow inner = b.transpose(x, order);
  if (b.chance(60)) inner = b.unary(b.oneOf({"Relu", "Tanh", "Neg", x.rank() > 1 ? "Softmax" : "Abs"}), inner, "");
  if (b.chance(30)) inner = b.binary("Add", inner, b.transpose(b.unary("Sigmoid", x), order).name);
  if (!inner.shape.back().isDynamic && b.chance(30))
    inner = b.binary("Mul", inner, b.weight({inner.shape.back().number}));
  Ints back(order.size());
  for (int64_t axis = 0; axis < x.rank(); ++axis) back[order[axis]] = axis;
  return b.transpose(inner, b.chance(15) ? b.permutation(x.rank()) : back);
}

Flow unsqueeze(Builder& b, const Flow& x) {
  if (x.rank() > 4) return x;
  const int64_t axis = b.between(0, x.rank());
  Sizes shape = x.shape;
  shape.insert(shape.begin() + axis, 1);
  return {b.withAxes("Unsqueeze", x.name, {b.spell(axis, x.rank() + 1)}), shape, x.isExact};
}

Flow squeeze(Builder& b, const Flow& x) {
  Flow wide = b.chance(50) ? unsqueeze(b, x) : x;
  const int64_t axis = std::ranges::find(wide.shape, Size(1)) - wide.shape.begin();
  if (axis == wide.rank() || wide.rank() < 2) return wide;
  Sizes shape = wide.shape;
  shape.erase(shape.begin() + axis);
  return {b.withAxes("Squeeze", wide.name, {b.spell(axis, wide.rank())}), shape, x.isExact};
}

Flow flatten(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank());
  const auto productOf = [](auto first, auto last) { return std::accumulate(first, last, Size(1), std::multiplies()); };
  const auto cut = x.shape.begin() + axis;
  return b.flow({productOf(x.shape.begin(), cut), productOf(cut, x.shape.end())}, "Flatten", {x.name},
                intAttribute("axis", axis));
}

Flow slices(Builder& b, const Flow& x) {
  Flow result = x;
  int64_t axis = b.between(0, x.rank() - 1);
  for (int64_t left = b.between(1, 3); left > 0; --left) {
    const bool backwards = b.opset() >= 10 && b.chance(20);
    const int64_t start =
        backwards ? b.oneOf<int64_t>({-1, -1, -2, 2, INT64_MAX}) : b.oneOf<int64_t>({0, 0, 0, 1, -2, -100});
    const int64_t end = backwards ? b.oneOf<int64_t>({INT64_MIN, -INT64_MAX, -100, 0})
                                  : b.oneOf<int64_t>({INT64_MAX, INT64_MAX, INT32_MAX, -1, 2, 3, 100});
    const int64_t step = b.oneOf({1, 1, 1, 2}) * (backwards ? -1 : 1);
    result.name = b.slice(result.name, b.spell(axis, x.rank()), start, end, step);
    if (start != 0 || end != INT64_MAX || step != 1) result.shape[axis] = b.unknown();
    if (b.chance(30)) axis = b.between(0, x.rank() - 1);
  }
  return result;
}

Names halves(Builder& b, const Flow& x, int64_t axis, int64_t cut) {
  const int64_t size = x.shape[axis].number;
  if (b.chance(60)) {
    const int64_t shift = b.nearMiss() ? 1 : 0;
    return {b.slice(x.name, axis, shift, cut + shift),
            b.slice(x.name, axis, b.chance(30) ? cut - size : cut, b.oneOf({size, INT64_MAX}))};
  }
  const std::string along = intAttribute("axis", b.spell(axis, x.rank()));
  if (b.opset() >= 18 && 2 * cut == size) return b.nodes("Split", {x.name}, along + ", num_outputs = 2", 2);
  if (b.opset() >= 13) return b.nodes("Split", {x.name, b.ints({cut, size - cut})}, along, 2);
  return b.nodes("Split", {x.name}, along + ", " + listAttribute("split", {cut, size - cut}), 2);
}

Flow partition(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  if (x.shape[axis].isDynamic || x.shape[axis].number < 2) return x;
  Names parts = halves(b, x, axis, b.between(1, x.shape[axis].number - 1));
  if (b.chance(50)) parts[1] = b.node("Neg", {parts[1]});
  if (b.chance(40)) std::swap(parts[0], parts[1]);
  return {b.concat(parts, b.spell(axis, x.rank())), x.shape};
}

Flow gathers(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  const Size size = x.shape[axis];
  if (size.isDynamic || size.number > 4 || x.rank() < 2) return x;
  const bool keepsAxis = b.chance(30);
  Flow sum{{}, x.shape};
  sum.shape[axis] = 1;
  if (!keepsAxis) sum.shape.erase(sum.shape.begin() + axis);
  for (const int64_t row : b.permutation(size.number)) {
    const int64_t index = b.nearMiss() ? 0 : b.spell(row, size.number);
    const std::string part =
        b.node("Gather", {x.name, keepsAxis ? b.ints({index}) : b.integer(index)}, intAttribute("axis", axis));
    sum.name = sum.name.empty() ? part : b.node("Sub", {b.node("Tanh", {sum.name}), part});
  }
  return sum;
}

Flow concats(Builder& b, const Flow& x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  Flow result{b.concat({x.name, b.unary("Abs", x).name}, b.spell(axis, x.rank())), x.shape};
  result.shape[axis] = x.shape[axis] * 2;
  if (b.chance(25)) {
    const int64_t other = b.between(0, x.rank() - 1);
    result.shape[other] = result.shape[other] * 2;
    return {b.concat({result.name, result.name}, other), result.shape};
  }
  const bool addsNothing = b.chance(30);
  const std::string third = addsNothing ? b.slice(x.name, axis, 0, 0) : x.name;
  result.shape[axis] = x.shape[axis] * (addsNothing ? 2 : 3);
  return {b.concat(b.chance(50) ? Names{result.name, third} : Names{third, result.name}, axis), result.shape};
}

Flow tile(Builder& b, const Flow& x) {
  Ints repeats(x.shape.size(), 1);
  Sizes shape = x.shape;
  const int64_t axis = b.between(0, x.rank() - 1);
  repeats[axis] = b.between(1, 2);
  shape[axis] = shape[axis] * repeats[axis];
  return b.flow(shape, "Tile", {x.name, b.ints(repeats)});
}

Flow throughSequence(Builder& b, const Flow& x) {
  if (b.opset() < 11) return x;
  std::string sequence = b.node("SequenceConstruct", {x.name, b.unary("Neg", x).name});
  if (b.chance(50))
    sequence = b.node("SequenceInsert", {sequence, b.unary("Tanh", x).name, b.integer(b.between(-2, 2))});
  return b.flow(x.shape, "SequenceAt", {sequence, b.integer(b.between(-2, 1))});
}

}  // namespace

Blocks layoutBlocks() {
  return {transposeOnce, transposeOnce, transposeAndBack, unsqueeze, squeeze, flatten,
          slices,        partition,     gathers,          concats,   tile,    throughSequence};
}

}  // namespace onnxslim::fuzz
