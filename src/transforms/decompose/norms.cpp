#include <algorithm>

#include "transforms/decompose/spellings.hpp"

namespace onnxslim::spell {
namespace {

constexpr float kUsualEpsilon = 1e-5F;

struct Normalized {
  Value* result = nullptr;
  /// These two are in the type that was computed in.
  Value* mean = nullptr;
  Value* spread = nullptr;
};

/// 16-bit floats are widened, since their squares overflow.
Normalized normalize(Decomposer& s, Value* x, const Ints& axes, bool centers, float usualEpsilon = kUsualEpsilon) {
  Value* wide = s.widen(x);
  Value* mean = centers ? build::reduce(s, Op::ReduceMean, wide, axes) : nullptr;
  Value* centered = centers ? s.add(Op::Sub, {wide, mean}) : wide;
  Value* squares = s.add(Op::Pow, {centered, s.number(2, wide)});  // the form that runtimes fuse again
  Value* variance = build::reduce(s, Op::ReduceMean, squares, axes);
  Value* epsilon = s.number(s.node().floatAttribute("epsilon", usualEpsilon), wide);
  Value* spread = s.add(Op::Sqrt, {s.add(Op::Add, {variance, epsilon})});
  return {s.add(Op::Div, {centered, spread}), mean, spread};
}

/// The result has the gain's type. The bias may be null.
Value* applyGain(Decomposer& s, Value* x, Value* gain, Value* bias) {
  Value* scaled = s.add(Op::Mul, {s.cast(x, gain->type()), gain});
  return bias != nullptr ? s.add(Op::Add, {scaled, bias}) : scaled;
}

/// A list with a number for each channel, in a shape that broadcasts along axis 1 of the first input.
Value* perChannel(Decomposer& s, Value* numbers) {
  const size_t rank = Decomposer::shapeOf(s.input()).size();
  Ints shape(std::max<size_t>(rank, 2) - 1, 1);
  shape[0] = -1;
  return build::reshape(s, s.cast(numbers, s.input()->type()), shape);
}

}  // namespace

Values layerNorm(Decomposer& s) {
  const Normalized norm = normalize(s, s.input(), s.axesFrom(s.node().intAttribute("axis", -1)), true);
  Value* result = applyGain(s, norm.result, s.input(1), s.node().input(2));
  if (!s.node().usesExtraOutputs()) return {result};
  const auto stashed = static_cast<DataType>(s.node().intAttribute("stash_type", 1));
  return {result, s.cast(norm.mean, stashed), s.cast(s.add(Op::Reciprocal, {norm.spread}), stashed)};
}

Values rmsNorm(Decomposer& s) {
  const Normalized norm = normalize(s, s.input(), s.axesFrom(s.node().intAttribute("axis", -1)), false);
  return {applyGain(s, norm.result, s.input(1), nullptr)};
}

Values skipNorm(Decomposer& s) {
  constexpr float kSkipEpsilon = 1e-12F;
  const bool centers = s.node().type == "SkipLayerNormalization";
  Value* sum = s.add(Op::Add, {s.input(), s.input(1)});
  if (Value* bias = s.node().input(centers ? 4 : 3)) sum = s.add(Op::Add, {sum, bias});
  const Normalized norm = normalize(s, sum, {-1}, centers, kSkipEpsilon);
  return {applyGain(s, norm.result, s.input(2), centers ? s.node().input(3) : nullptr), nullptr, nullptr, sum};
}

/// As exporters write it, so that converters find it: an InstanceNormalization with a channel for each group.
Values groupNorm(Decomposer& s) {
  Value* x = s.input();
  const int64_t groups = s.node().intAttribute("num_groups", 0);
  const int64_t channels = Decomposer::fixedSizeOf(x, 1);
  if (groups <= 0 || channels % groups != 0) throw Unconvertible("its groups do not divide its channels");
  const Shape& shape = Decomposer::shapeOf(x);
  const Dim groupSize = product(std::span(shape).subspan(2)) * (channels / groups);
  Value* grouped = build::reshape(s, x, {0, groups, groupSize.constant().value_or(-1)});
  const auto filled = [&](double number) { return s.add(Op::Expand, {s.number(number, x), s.list({groups})}); };
  // The withdrawn version of opset 18 has a gain and a bias for each group.
  const bool isPerGroup = Decomposer::fixedSizeOf(s.input(1), 0) == groups;
  Value* normalized = s.add(Op::InstanceNormalization,
                            {grouped, isPerGroup ? s.input(1) : filled(1), isPerGroup ? s.input(2) : filled(0)},
                            {{"epsilon", s.node().floatAttribute("epsilon", kUsualEpsilon)}});
  Value* restored = s.add(Op::Reshape, {normalized, s.add(Op::Shape, {x})});
  return {isPerGroup ? restored : applyGain(s, restored, perChannel(s, s.input(1)), perChannel(s, s.input(2)))};
}

Values instanceNorm(Decomposer& s) {
  const Normalized norm = normalize(s, s.input(), s.axesFrom(2), true);
  return {applyGain(s, norm.result, perChannel(s, s.input(1)), perChannel(s, s.input(2)))};
}

Values meanVarianceNorm(Decomposer& s) {
  constexpr float kTinyEpsilon = 1e-9F;
  Value* x = s.widen(s.input());
  Value* axes = s.list(s.node().intsAttribute("axes", {0, 2, 3}));
  Value* centered = s.add(Op::Sub, {x, s.add(Op::ReduceMean, {x, axes})});
  Value* spread = s.add(Op::Sqrt, {s.add(Op::ReduceMean, {s.add(Op::Mul, {centered, centered}), axes})});
  Value* divisor = s.add(Op::Add, {spread, s.number(s.node().floatAttribute("epsilon", kTinyEpsilon), x)});
  return {s.cast(s.add(Op::Div, {centered, divisor}), s.input()->type())};
}

Values euclideanNorm(Decomposer& s) {
  Value* x = s.widen(s.input());
  Values operands = s.node().inputs();
  operands[0] = s.add(Op::Mul, {x, x});
  return {s.cast(s.add(Op::Sqrt, {s.add(Op::ReduceSum, operands, s.node().attributes)}), s.input()->type())};
}

Values batchNorm(Decomposer& s) {
  if (!isDeterministic(s.node())) throw Unconvertible("it is in training mode");
  const DataType wide = s.input()->type() == DataType::Double ? DataType::Double : DataType::Float;
  Value* variance = s.cast(s.input(4), wide);
  Value* epsilon = s.number(s.node().floatAttribute("epsilon", kUsualEpsilon), variance);
  Value* gain = s.add(Op::Div, {s.cast(s.input(1), wide), s.add(Op::Sqrt, {s.add(Op::Add, {variance, epsilon})})});
  Value* centered = s.add(Op::Sub, {s.input(), perChannel(s, s.input(3))});
  return {applyGain(s, centered, perChannel(s, gain), perChannel(s, s.input(2)))};
}

}  // namespace onnxslim::spell
