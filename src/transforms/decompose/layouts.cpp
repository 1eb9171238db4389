#include <algorithm>

#include "infer/operands.hpp"
#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {
namespace {

/// The length of each part, as a list of one number.
Values partLengths(Decomposer& s, int64_t axis) {
  const int64_t count = std::ssize(s.node().outputs);
  Values lengths;
  if (Value* given = s.node().input(1)) {
    for (int64_t i = 0; i < count; ++i) lengths.push_back(s.add(Op::Gather, {given, s.list({i})}));
    return lengths;
  }
  // The last part may be shorter, and a Slice stops at the end by itself.
  Value* roundedUp = s.add(Op::Add, {s.sizeOf(s.input(), axis), s.list({count - 1})});
  lengths.assign(s.node().outputs.size(), s.add(Op::Div, {roundedUp, s.list({count})}));
  return lengths;
}

const Shape& imageShapeOf(const Value* value) {
  if (!value->fact.hasRank(4)) throw Unconvertible("its input is not known to have 4 axes");
  return *value->shape();
}

Value* wrapAround(Decomposer& s, Value* x, int64_t axis, int64_t before, int64_t after) {
  if (before < 0 || after < 0)
    x = build::slice(s, x, {std::max<int64_t>(-before, 0)}, {after < 0 ? after : INT64_MAX}, {axis});
  const int64_t widest = std::max(before, after);
  if (widest <= 0) return x;
  if (widest == 1 || Prover(*s.node().graph).atLeast(Decomposer::shapeOf(x)[static_cast<size_t>(axis)], widest)) {
    Values parts{x};
    if (before > 0) parts.insert(parts.begin(), build::slice(s, x, {-before}, {INT64_MAX}, {axis}));
    if (after > 0) parts.push_back(build::slice(s, x, {0}, {after}, {axis}));
    return build::concat(s, parts, axis);
  }
  // The padding may go around more than once.
  Value* size = s.sizeOf(x, axis);
  const auto number = [&](int64_t value) { return s.number(static_cast<double>(value), size); };
  Value* end = s.add(Op::Add, {size, number(std::max<int64_t>(after, 0))});
  Value* places = s.add(Op::Range, {number(-std::max<int64_t>(before, 0)), end, number(1)});
  // An empty axis must fail in the Gather, since a remainder by 0 can end the process.
  Value* period = s.add(Op::Add, {size, s.cast(s.add(Op::Equal, {size, number(0)}), DataType::Int64)});
  return s.add(Op::Gather, {x, s.add(Op::Mod, {places, period})}, {{"axis", axis}});
}

}  // namespace

Values circularPad(Decomposer& s) {
  if (s.node().stringAttribute("mode", "") != "wrap") throw Unconvertible(kHasNoSpelling);
  const size_t rank = Decomposer::shapeOf(s.input()).size();
  const auto pads = constantListOperand(s.node(), "pads", 1);
  const auto given = s.node().input(3) != nullptr ? constantListOperand(s.node(), "axes", 3) : s.axesFrom(0);
  const auto axes = given ? normalizeAxes(*given, rank) : std::nullopt;
  if (!pads || !axes || pads->size() != 2 * axes->size() || std::ranges::count(*pads, INT64_MIN) > 0)
    throw Unconvertible("its pads are not known");
  Value* x = s.input();
  for (size_t i = 0; i < axes->size(); ++i)
    x = wrapAround(s, x, static_cast<int64_t>((*axes)[i]), (*pads)[i], (*pads)[i + axes->size()]);
  return {x};
}

Values triangle(Decomposer& s) {
  Value* x = s.input();
  Value* diagonal = build::unsqueeze(s, s.positionsAlong(x, -2), {1});
  if (Value* shift = s.node().input(1)) diagonal = s.add(Op::Add, {diagonal, shift});
  const Op liesOutside = s.node().intAttribute("upper", 1) != 0 ? Op::Less : Op::Greater;
  Value* isOutside = s.add(liesOutside, {s.positionsAlong(x, -1), diagonal});
  if (x->type() == DataType::Bool) return {s.add(Op::And, {s.add(Op::Not, {isOutside}), x})};
  return {s.add(Op::Where, {isOutside, s.number(0, x), x})};
}

Values wideTranspose(Decomposer& s) {
  const Shape shape = Decomposer::shapeOf(s.input());
  auto wanted = permutationOf(s.node());
  if (!wanted || shape.size() <= 4) throw Unconvertible(kHasNoSpelling);
  std::erase_if(*wanted, [&](int64_t axis) { return shape[static_cast<size_t>(axis)] == 1; });
  Ints order = *wanted;
  std::ranges::sort(order);
  const auto sizeOf = [&](Ints::iterator first, Ints::iterator last) {
    Dim size = 1;
    for (; first != last; ++first) size = size * shape[static_cast<size_t>(*first)];
    return size;
  };
  Value* x = s.input();
  while (order != *wanted) {
    const auto [misplaced, next] = std::ranges::mismatch(order, *wanted);
    const auto first = std::ranges::find(order, *next);
    const auto last = std::mismatch(first, order.end(), next, wanted->end()).first;
    const Shape blocks{sizeOf(order.begin(), misplaced), sizeOf(misplaced, first), sizeOf(first, last),
                       sizeOf(last, order.end())};
    x = build::transpose(s, s.reshape(x, blocks), {0, 2, 1, 3});
    std::rotate(misplaced, first, last);
  }
  return {s.reshape(x, Decomposer::shapeOf(s.node().output()))};
}

Values steppedSlice(Decomposer& s) {
  const auto slices = slicedAxes(s.node());
  if (!slices || std::ranges::all_of(*slices, [](const SlicedAxis& slice) { return slice.step == 1; }))
    throw Unconvertible(kHasNoSpelling);
  Shape shape = Decomposer::shapeOf(s.input());
  const Shape result = Decomposer::shapeOf(s.node().output());
  Value* x = s.input();
  for (const SlicedAxis& slice : *slices) {
    const int64_t start = slice.start.constant().value_or(-1);
    const int64_t size = Decomposer::fixedSizeOf(s.input(), slice.axis);
    if (start < 0 || start >= slice.step || size % slice.step != 0 || result[slice.axis] != size / slice.step)
      throw Unconvertible("its steps do not cover a whole axis");
    shape[slice.axis] = result[slice.axis];
    // Each row holds one step, of which one block is wanted.
    const Dim block = product(std::span(shape).subspan(slice.axis + 1));
    const auto rest = std::span(shape).first(slice.axis + 1).subspan(slice.axis > 0 ? 1 : 0);
    Value* rows = s.reshape(x, {slice.axis > 0 ? shape[0] : 1, product(rest), slice.step, block});
    x = s.add(Op::Slice, {rows, s.list({start}), s.list({start + 1}), s.list({2}), s.list({1})});
  }
  return {s.reshape(x, result)};
}

Values split(Decomposer& s) {
  const int64_t axis = s.node().intAttribute("axis", 0);
  Values parts;
  Value* start = s.list({0});
  for (Value* length : partLengths(s, axis)) {
    Value* end = s.add(Op::Add, {start, length});
    parts.push_back(s.add(Op::Slice, {s.input(), start, end, s.list({axis}), s.list({1})}));
    start = end;
  }
  return parts;
}

Values asReshape(Decomposer& s) { return {s.reshape(s.input(), Decomposer::shapeOf(s.node().output()))}; }

Values depthToSpace(Decomposer& s) {
  const Shape& from = imageShapeOf(s.input());
  const Shape& to = imageShapeOf(s.node().output());
  const int64_t block = s.node().intAttribute("blocksize", 1);
  const bool blocksComeFirst = s.node().stringAttribute("mode", "DCR") == "DCR";
  Value* blocks = s.reshape(s.input(), blocksComeFirst ? Shape{from[0], block, block, to[1], from[2], from[3]}
                                                       : Shape{from[0], to[1], block, block, from[2], from[3]});
  return {
      s.reshape(build::transpose(s, blocks, blocksComeFirst ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3}), to)};
}

Values spaceToDepth(Decomposer& s) {
  const Shape& from = imageShapeOf(s.input());
  const Shape& to = imageShapeOf(s.node().output());
  const int64_t block = s.node().intAttribute("blocksize", 1);
  Value* blocks = s.reshape(s.input(), {from[0], from[1], to[2], block, to[3], block});
  const bool channelsFirst = s.node().stringAttribute("mode", "DCR") == "CRD";
  return {s.reshape(build::transpose(s, blocks, channelsFirst ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4}), to)};
}

Values globalPool(Decomposer& s) {
  const Op reduces = s.node().type == "GlobalAveragePool" ? Op::ReduceMean : Op::ReduceMax;
  return {s.add(reduces, {s.input(), s.list(s.axesFrom(2))})};
}

}  // namespace onnxslim::spell
