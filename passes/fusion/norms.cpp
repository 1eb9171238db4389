#include <algorithm>
#include <numeric>

#include "fusion/fusion.hpp"
#include "fusion/norm.hpp"
#include "fusion/operands.hpp"
#include "infer/operands.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {
namespace {

Pattern meanOf(const Pattern& x) {
  const Pattern sum = ReduceSum(x, anyOthers()).withDefault("keepdims", 1);
  const Pattern scaledSum = (Mul | Div)(sum, scalar()).where([](const Node& n) { return asScaled(n).has_value(); });
  return anyOf({ReduceMean(x, anyOthers()).withDefault("keepdims", 1), GlobalAveragePool(x), scaledSum});
}

/// The axes of a node that matches `meanOf`. Empty if they are unknown, or if a sum is not divided by its count.
std::vector<size_t> axesOfMean(const Node& mean) {
  const auto scaled = asScaled(mean);
  const Node& reduction = scaled ? *scaled->value->producer : mean;
  const Shape* shape = reduction.input(0)->shape();
  if (shape == nullptr) return {};
  std::vector<size_t> axes(std::max<size_t>(shape->size(), 2) - 2);
  std::iota(axes.begin(), axes.end(), 2);
  if (reduction.op != Op::GlobalAveragePool) axes = reducedAxes(reduction).value_or(std::vector<size_t>());
  Dim count = 1;
  for (const size_t axis : axes) count = count * (*shape)[axis];
  const auto divisor = static_cast<double>(count.constant().value_or(0));
  return !scaled || isAbout(1 / scaled->factor, divisor, mean.output()->type()) ? axes : std::vector<size_t>();
}

/// Whether a scale or shift has the shape of the normalized axes. A constant may have axes of size 1 before them.
bool coversAxes(const Value& parameter, const Norm& norm, const Prover& prover) {
  const Shape* shape = parameter.shape();
  const size_t count = norm.axes.size();
  const size_t highestRank = parameter.constant ? norm.x->shape()->size() : count;
  if (shape == nullptr || shape->size() < count || shape->size() > highestRank) return false;
  return prover.equal(std::span(*shape).last(count), std::span(*norm.x->shape()).last(count)) &&
         product(std::span(*shape).first(shape->size() - count)) == 1;
}

/// If a Mul or Add alone reads `result`, and its other operand fits, moves `result` past it and returns that operand.
Value* takeFollowing(Op op, Value*& result, const std::function<bool(const Value&)>& fits) {
  if (result->uses().size() != 1) return nullptr;
  const auto [reader, index] = result->uses().front();
  if (reader->op != op || reader->graph != result->graph || !fits(*reader->input(1 - index))) return nullptr;
  result = reader->output();
  return reader->input(1 - index);
}

Value* withDims(Value* parameter, const Ints& dims, Patch& patch) {
  const bool hasMoreAxes = parameter != nullptr && parameter->constant && parameter->constant->dims() != dims;
  return hasMoreAxes ? patch.constant(parameter->constant->reshaped(dims), parameter->name) : parameter;
}

Verdict replaceWithNorm(Norm norm, Patch& patch) {
  const Shape& shape = *norm.x->shape();
  const DataType type = norm.x->type();
  const auto dims = constants(std::span(shape).last(norm.axes.size()));
  if (norm.axes.front() + norm.axes.size() != shape.size())
    return Verdict::decline("it does not normalize the last axes");
  if (!dims || elementCount(*dims).value_or(0) == 0) return Verdict::decline("the normalized axes are not static");
  if (!patch.target().fuses(type)) return Verdict::decline("the fused operator computes in float32");
  if (norm.scale == nullptr && storageBytes(type, *dims) > 4 * kGrowthAllowance)
    return Verdict::decline("it has no scale, and one of ones would be large");
  if (norm.scale == nullptr) norm.scale = patch.constant(filled(type, *dims, 1), "ones");
  norm.scale = withDims(norm.scale, *dims, patch);
  norm.shift = withDims(norm.shift, *dims, patch);
  if (!norm.subtractsMean && patch.allows(Op::MsSkipSimplifiedLayerNormalization)) {
    const Verdict verdict = replaceWithSkipNorm(norm, patch);
    if (verdict.rewrites) return verdict;
  }
  const Attributes attributes{{"axis", -std::ssize(*dims)}, {"epsilon", static_cast<float>(norm.epsilon)}};
  const Op op = norm.subtractsMean ? Op::LayerNormalization : Op::RMSNormalization;
  patch.replace(norm.result, patch.add(op, {norm.x, norm.scale, norm.shift}, attributes));
  return Verdict::rewrite();
}

/// Whether a value is a constant with one number for each channel of a tensor of this shape.
bool isPerChannel(const Value& operand, const Shape& shape) {
  if (!operand.constant) return false;
  const Tensor& numbers = *operand.constant;
  return (numbers.rank() == shape.size() || numbers.rank() + 1 == shape.size()) && shape[1] == numbers.count() &&
         numbers.dims()[numbers.rank() + 1 - shape.size()] == numbers.count();
}

}  // namespace

Rule fuseNorm() {
  const Capture x, mean, deviation, variance, epsilon, gain, scale, shift;
  // A layer norm subtracts the mean first. An RMS norm takes x as it is.
  const Pattern d = anyOf({shared(Sub(x, meanOf(x).as(mean))), x}).as(deviation);
  const Pattern radicand = Add(meanOf(anyOf({Mul(d, d), Pow(d, 2)})).as(variance), scalar(epsilon));
  const Pattern spread = anyOf({Sqrt(radicand), Pow(radicand, 0.5)});
  const Pattern inverse = anyOf({Pow(radicand, -0.5), Reciprocal(spread), Div(1, spread)});
  const Pattern formula = anyOf({
      Div(anyOf({deviation, multiplied({deviation, ifGiven(scale)})}), spread),
      multiplied({inverse, deviation, ifGiven(scale)}),
      Add(Sub(shift, Mul(mean, maybe(Mul(inverse, scale)).as(gain))), Mul(x, gain)),  // as TensorFlow writes it
  });
  return inexact(rule("fuse-norm", formula, [=](const Match& match, Patch& patch) {
    Norm norm{.x = match[x],
              .subtractsMean = match[x] != match[deviation],
              .axes = axesOfMean(match.node(variance)),
              .epsilon = match.number(epsilon),
              .scale = match[scale],
              .shift = match[shift],
              .result = match.root().output(),
              .nodes = match.innerNodes()};
    norm.nodes.push_back(&match.root());
    const auto fits = [&](const Value& parameter) { return coversAxes(parameter, norm, patch.prover()); };
    if (norm.axes.empty() || !(norm.epsilon >= 0) || norm.x->shape() == nullptr) return Verdict::noMatch();
    if (norm.subtractsMean && axesOfMean(match.node(mean)) != norm.axes) return Verdict::noMatch();
    if (norm.scale != nullptr && !fits(*norm.scale)) return Verdict::noMatch();
    if (norm.shift != nullptr && (!norm.subtractsMean || !fits(*norm.shift))) return Verdict::noMatch();
    if (norm.shift == nullptr && norm.scale == nullptr) norm.scale = takeFollowing(Op::Mul, norm.result, fits);
    if (norm.shift == nullptr && norm.subtractsMean) norm.shift = takeFollowing(Op::Add, norm.result, fits);
    return replaceWithNorm(std::move(norm), patch);
  }));
}

/// PyTorch's form, in which x is reshaped to [N, groups, -1] and back.
Rule fuseGroupNorm() {
  const Capture x, grouped, groupScale, groupShift, norm;
  const Pattern inGroups = shared(Reshape(x, anyOthers())).ofRank(3).as(grouped);
  const Pattern formula = Reshape(InstanceNormalization(inGroups, groupScale, groupShift).as(norm), anyOthers());
  return inexact(rule("fuse-group-norm", formula, [=](const Match& match, Patch& patch) {
    const Prover& prover = patch.prover();
    const DataType type = match[x]->type();
    Value* result = match.root().output();
    if (!prover.sameShape(*match[x], *result) || !patch.target().fuses(type)) return Verdict::noMatch();
    const Shape& shape = *match[x]->shape();
    const Shape& groupedShape = *match[grouped]->shape();
    const int64_t groups = groupedShape[1].constant().value_or(0);
    const int64_t channels = shape.size() >= 3 ? shape[1].constant().value_or(0) : 0;
    if (groups < 1 || channels < 1 || channels % groups != 0 || !prover.equal(shape[0], groupedShape[0]))
      return Verdict::noMatch();
    if (uniformOf(match[groupScale]) != 1 || uniformOf(match[groupShift]) != 0)
      return Verdict::decline("it scales or shifts whole groups");
    if (!std::ranges::all_of(shape, [&](const Dim& dim) { return prover.atLeast(dim, 1); }))
      return Verdict::decline("its input may be empty, on which the fused operator fails");
    const auto fits = [&](const Value& operand) { return isPerChannel(operand, shape); };
    Value* scale = withDims(takeFollowing(Op::Mul, result, fits), {channels}, patch);
    Value* shift = withDims(takeFollowing(Op::Add, result, fits), {channels}, patch);
    if (scale == nullptr) scale = patch.constant(filled(type, {channels}, 1), "ones");
    if (shift == nullptr) shift = patch.constant(filled(type, {channels}, 0), "zeros");
    const Attributes attributes{{"num_groups", groups}, {"epsilon", match.node(norm).floatAttribute("epsilon", 1e-5F)}};
    patch.replace(result, patch.add(Op::GroupNormalization, {match[x], scale, shift}, attributes));
    return Verdict::rewrite();
  }));
}

}  // namespace onnxslim
