#include <algorithm>
#include <numeric>

#include "fusion/fusion.hpp"
#include "fusion/norm.hpp"
#include "fusion/operands.hpp"
#include "fusion/raw_data.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/size_reads.hpp"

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
Value* takeFollowing(Op op, Value*& result, const std::function<bool(const Value&)>& fits, Patch& patch) {
  const auto use = onlyDataUse(*result);
  if (!use) return nullptr;
  const auto [reader, index] = *use;
  if (reader->op != op || reader->graph != result->graph || !fits(*reader->input(1 - index))) return nullptr;
  patch.swallow(result->producer);
  result = reader->output();
  return reader->input(1 - index);
}

Value* withDims(Value* parameter, const Ints& dims, Patch& patch) {
  const bool hasMoreAxes = parameter != nullptr && parameter->constant && parameter->constant->dims() != dims;
  return hasMoreAxes ? patch.constant(parameter->constant->reshaped(dims), parameter->name) : parameter;
}

/// Whether a value is a constant with one number for each channel of a tensor of this shape.
bool isPerChannel(const Value& operand, const Shape& shape) {
  if (!operand.constant) return false;
  const Tensor& numbers = *operand.constant;
  return (numbers.rank() == shape.size() || numbers.rank() + 1 == shape.size()) && shape[1] == numbers.count() &&
         numbers.dims()[numbers.rank() + 1 - shape.size()] == numbers.count();
}

/// Takes a factor and an offset for each channel that follow `result`. Ones and zeros stand for those that do not.
std::pair<Value*, Value*> takeChannelAffine(Value*& result, int64_t channels, Patch& patch) {
  const Shape shape = *result->shape();
  const auto fits = [&](const Value& operand) { return isPerChannel(operand, shape); };
  Value* scale = withDims(takeFollowing(Op::Mul, result, fits, patch), {channels}, patch);
  Value* shift = withDims(takeFollowing(Op::Add, result, fits, patch), {channels}, patch);
  return {scale != nullptr ? scale : patch.constant(filled(result->type(), {channels}, 1), "ones"),
          shift != nullptr ? shift : patch.constant(filled(result->type(), {channels}, 0), "zeros")};
}

/// A bare norm of each channel of each sample. It is preferred to a layer norm if it takes more, or if sizes vary.
Verdict replaceWithInstanceNorm(const Norm& norm, Patch& patch) {
  const Shape& shape = *norm.x->shape();
  const int64_t channels = shape.size() >= 3 ? shape[1].constant().value_or(0) : 0;
  if (!norm.subtractsMean || norm.scale != nullptr || norm.shift != nullptr || channels < 1 || channels > 16384 ||
      norm.axes.front() != 2 || norm.axes.size() + 2 != shape.size() || !patch.target().fuses(norm.x->type())) {
    return Verdict::noMatch();
  }
  // The kernel ends the process on a channel without elements.
  if (!patch.prover().atLeast(product(std::span(shape).subspan(2)), 1)) return Verdict::noMatch();
  Value* result = norm.result;
  const auto [scale, shift] = takeChannelAffine(result, channels, patch);
  if (result == norm.result && constants(std::span(shape).subspan(2))) return Verdict::noMatch();
  patch.replace(result, patch.add(Op::InstanceNormalization, {norm.x, scale, shift},
                                  {{"epsilon", static_cast<float>(norm.epsilon)}}));
  return Verdict::rewrite();
}

/// Exports in fp16 cast to fp32 around a norm. The fused operators compute their statistics in fp32 anyway.
void takeCasts(Norm& norm, const Patch& patch) {
  Node* widening = norm.x->producedBy(Op::Cast);
  const Node* narrowing = norm.result->onlyUser();
  if (widening == nullptr || widening->input(0)->type() != DataType::Float16 || norm.x->type() != DataType::Float ||
      narrowing == nullptr || narrowing->op != Op::Cast || narrowing->output()->type() != DataType::Float16 ||
      narrowing->graph != norm.result->graph || norm.scale != nullptr || norm.shift != nullptr) {
    return;
  }
  // Without the standard operator, an RMS norm in fp16 has a fused form only together with a sum.
  const Value& half = *widening->input(0);
  const bool followsSum = half.producedBy(Op::Add) != nullptr && !asBiased(half) && half.fact.hasRank(3);
  if (!patch.allows(norm.subtractsMean ? Op::LayerNormalization : Op::RMSNormalization) &&
      (norm.subtractsMean || !followsSum))
    return;
  const auto isInNorm = [&](const Use& use) { return std::ranges::count(norm.nodes, use.node) > 0; };
  if (std::ranges::all_of(norm.x->uses(), isInNorm)) norm.nodes.push_back(widening);
  norm.x = widening->input(0);
  norm.result = narrowing->output();
}

/// The RMS norm of each head, as Q and K get it. It is taken before the heads are moved, so that a later fusion can
/// drop that move, and in three axes if the operator needs that.
Verdict replaceWithNormOfHeads(const Norm& norm, const Attributes& attributes, Patch& patch) {
  const Node* transpose = norm.x->producedBy(Op::Transpose);
  const auto order =
      transpose != nullptr && norm.x->graph == norm.result->graph ? permutationOf(*transpose) : std::nullopt;
  const bool isMoved = order == Ints{0, 2, 1, 3};
  Value* x = isMoved ? transpose->input(0) : norm.x;
  Value* result = nullptr;
  if (patch.allows(Op::RMSNormalization) || !patch.allows(Op::MsSkipSimplifiedLayerNormalization) ||
      x->type() != DataType::Float) {
    result = patch.add(Op::RMSNormalization, {x, norm.scale}, attributes);
  } else {
    const Shape shape = patch.prover().resolve(*x->shape());
    const Relayout relayout(patch, patch.prover());
    Value* rows = relayout.reshape(x, {shape[0], shape[1] * shape[2], shape[3]});
    result = relayout.reshape(rows != nullptr ? addDoubledRmsNorm(rows, norm, patch) : nullptr, shape);
    if (result == nullptr) return Verdict::lacks(Op::RMSNormalization);
  }
  patch.replace(norm.result, isMoved ? build::transpose(patch, result, *order) : result);
  return Verdict::rewrite();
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
  if (!norm.subtractsMean && shape.size() == 4 && dims->size() == 1 && norm.scale->constant)
    return replaceWithNormOfHeads(norm, attributes, patch);
  const Op op = norm.subtractsMean ? Op::LayerNormalization : Op::RMSNormalization;
  patch.replace(norm.result, patch.add(op, {norm.x, norm.scale, norm.shift}, attributes));
  return Verdict::rewrite();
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
    if (const Verdict verdict = replaceWithInstanceNorm(norm, patch); verdict.rewrites) return verdict;
    // Subtracting the mean twice changes nothing, and leaves the kernel no digits to lose.
    if (norm.subtractsMean && mayBeRawData(*norm.x)) norm.x = match[deviation];
    takeCasts(norm, patch);
    if (norm.shift == nullptr && norm.scale == nullptr) norm.scale = takeFollowing(Op::Mul, norm.result, fits, patch);
    if (norm.shift == nullptr && norm.subtractsMean) norm.shift = takeFollowing(Op::Add, norm.result, fits, patch);
    return replaceWithNorm(std::move(norm), patch);
  }));
}

/// PyTorch writes a group norm with one channel in each group in this way.
Rule fuseInstanceNormAffine() {
  const Capture x, ones, zeros;
  const Pattern formula = InstanceNormalization(x, constant(ones), constant(zeros));
  return inexact(rule("fuse-instance-norm-affine", formula, [=](const Match& match, Patch& patch) {
    Value* result = match.root().output();
    if (result->shape() == nullptr || result->shape()->size() < 3 || uniformOf(match[ones]) != 1 ||
        uniformOf(match[zeros]) != 0)
      return Verdict::noMatch();
    const auto [scale, shift] = takeChannelAffine(result, match[ones]->constant->count(), patch);
    if (result == match.root().output()) return Verdict::noMatch();
    patch.replace(result, patch.addLike(match.root(), {match[x], scale, shift}).output());
    return Verdict::rewrite();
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
    if (mayBeRawData(*match[x])) return Verdict::decline(std::string(kRawDataLosesDigits));
    const auto [scale, shift] = takeChannelAffine(result, channels, patch);
    const Attributes attributes{{"num_groups", groups}, {"epsilon", match.node(norm).floatAttribute("epsilon", 1e-5F)}};
    patch.replace(result, patch.add(Op::GroupNormalization, {match[x], scale, shift}, attributes));
    return Verdict::rewrite();
  }));
}

}  // namespace onnxslim
