#include <algorithm>
#include <cmath>

#include "fold/fold.hpp"
#include "infer/fill.hpp"
#include "infer/operands.hpp"

// Nodes that read a tensor of equal elements which is too large to fold, or whose shape is computed.
namespace onnxslim {
namespace {

/// The number as a tensor of one element, if the type holds it exactly.
std::optional<Tensor> exactlyAs(DataType type, double number) {
  constexpr double kLargestInteger = 1 << 24;
  if (type == DataType::Bool) return Tensor::ofNumbers(type, {1}, std::array{number != 0 ? 1.0 : 0.0});
  if (isInteger(type) && std::abs(number) <= kLargestInteger) {
    const Tensor integer = Tensor::ofIntegers(type, {1}, Ints{static_cast<int64_t>(number)});
    return integer.uniformValue() == number ? std::optional(integer) : std::nullopt;
  }
  if (!isFloat(type) || type == DataType::Bfloat16) return std::nullopt;
  const Tensor real = Tensor::ofNumbers(type, {1}, std::array{number});
  return real.uniformValue() == number ? std::optional(real) : std::nullopt;
}

Verdict castFill(Node& cast, Patch& patch) {
  constexpr double kLargestExact = 9e15;  // beyond it, a double may have rounded an integer
  const Node* filler = cast.input(0)->producedBy(Op::ConstantOfShape);
  const auto number = filler != nullptr ? fillOf(cast.input(0)) : std::nullopt;
  if (!number || (isInteger(cast.input(0)->type()) && std::abs(*number) > kLargestExact)) return Verdict::noMatch();
  const auto value = exactlyAs(cast.output()->type(), *number);
  if (!value) return Verdict::noMatch();
  return replaceIfGains(cast, patch.addLike(*filler, filler->inputs(), {{"value", *value}}).output(), patch, 0);
}

Verdict reduceFill(Node& reduction, Patch& patch) {
  const Value& input = *reduction.input(0);
  const auto number = input.constant ? std::nullopt : fillOf(&input);
  const auto dims = number ? reduction.output()->fact.staticDims() : std::nullopt;
  const auto count = dims ? elementCount(*dims) : std::nullopt;
  const auto axes = count ? reducedAxes(reduction) : std::nullopt;
  const uint64_t budget = std::min(kGrowthAllowance, patch.settings().sizeThreshold.value_or(UINT64_MAX));
  if (!axes || storageBytes(input.type(), *dims).value_or(UINT64_MAX) > budget) return Verdict::noMatch();
  Dim terms = 1;
  for (const size_t axis : *axes) terms = terms * (*input.shape())[axis];
  const bool sums = reduction.op == Op::ReduceSum;
  if (!patch.prover().atLeast(terms, 1) || (sums && !terms.isConstant())) return Verdict::noMatch();
  // Where the total is exact, so is each partial sum.
  const double total = sums ? *number * static_cast<double>(terms.offset()) : *number;
  const bool isWhole = *number == std::floor(*number) && std::abs(total) <= 1 << 24;
  if (!exactlyAs(input.type(), total) || (!isWhole && reduction.op != Op::ReduceMax && reduction.op != Op::ReduceMin))
    return Verdict::decline("the runtime's sum would depend on rounding");
  const std::vector<double> numbers(static_cast<size_t>(*count), total);
  return replaceWith(reduction, patch.constant(Tensor::ofNumbers(input.type(), *dims, numbers)), patch);
}

}  // namespace

Rule foldFills() {
  const auto apply = [](Node& node, Patch& patch) {
    return node.op == Op::Cast ? castFill(node, patch) : reduceFill(node, patch);
  };
  return shapeBased({"fold-fill",
                     {Op::Cast, Op::ReduceSum, Op::ReduceMean, Op::ReduceMax, Op::ReduceMin},
                     apply,
                     Rule::Group::Folding});
}

}  // namespace onnxslim
