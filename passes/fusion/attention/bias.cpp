#include <algorithm>
#include <cmath>

#include "fusion/attention/lowering_context.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"

namespace onnxslim::attention {
namespace {

using Kind = Step::Kind;

Shape padded(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - std::min(rank, shape.size()), 1);
  return shape;
}

/// Lays out a term that broadcasts against `frame` so that it broadcasts against [batch, heads, queries, keys].
Value* aligned(Value* term, const Shape& frame, LoweringContext& context) {
  const Block& block = context.block;
  if (term->shape() == nullptr) return nullptr;
  if (term->shape()->size() <= 2 || (frame.size() == 4 && context.prover.equal(frame[1], block.heads))) return term;
  const Shape own = padded(context.prover.resolve(*term->shape()), frame.size());
  const size_t lead = frame.size() - 2;
  const bool hasHeadAxis = context.prover.equal(frame[lead - 1], block.heads);
  const size_t batchAxes = hasHeadAxis ? lead - 1 : lead;
  const bool variesWithBatch = product(std::span(own).first(batchAxes)) != 1;
  Shape target(frame.size(), 1);
  for (size_t i = 0; variesWithBatch && i < batchAxes; ++i)
    target[i] = context.prover.equal(own[i], frame[i]) ? 1 : frame[i];
  if (product(target) != 1) term = context.expand(term, target);
  const Dim heads = hasHeadAxis ? own[lead - 1] : Dim(variesWithBatch ? block.heads : 1);
  return context.relayout.reshape(term, {variesWithBatch ? block.batch : 1, heads, own[lead], own[lead + 1]});
}

/// The sum so far, which may be null, after one more step. Nothing if that cannot be computed.
std::optional<Value*> after(Value* sum, const Step& step, LoweringContext& context) {
  Patch& patch = context.patch;
  if (step.kind == Kind::Tanh) return sum;  // nothing is added before it
  if (step.kind == Kind::Scale)
    return sum != nullptr ? patch.add(Op::Mul, {sum, patch.scalar(context.type, step.factor)}) : nullptr;
  Value* term = aligned(step.condition != nullptr ? step.condition : step.term, step.frame, context);
  if (term == nullptr) return std::nullopt;
  if (step.kind == Kind::Add) return sum != nullptr ? patch.add(Op::Add, {sum, term}) : term;
  if (step.kind == Kind::Subtract) return sum != nullptr ? patch.add(Op::Sub, {sum, term}) : patch.add(Op::Neg, {term});
  Value* kept = sum != nullptr ? sum : patch.scalar(context.type, 0);
  Value* fill = patch.constant(step.term->constant->reshaped({}));
  return patch.add(Op::Where, step.kind == Kind::FillWhereTrue ? Values{term, fill, kept} : Values{term, kept, fill});
}

/// A Where between two numbers.
struct Choice {
  Value* condition;
  double ifTrue;
  double ifFalse;
};

std::optional<Choice> asChoice(const Value& value) {
  const Node* where = value.producedBy(Op::Where);
  const auto ifTrue = where != nullptr ? scalarOf(where->input(1)) : std::nullopt;
  const auto ifFalse = ifTrue ? scalarOf(where->input(2)) : std::nullopt;
  if (!ifFalse || where->input(0)->shape() == nullptr) return std::nullopt;
  return Choice{where->input(0), ifTrue.value_or(0), *ifFalse};
}

Value* choose(const Choice& choice, LoweringContext& context) {
  Patch& patch = context.patch;
  return patch.add(Op::Where, {choice.condition, patch.scalar(context.type, choice.ifTrue),
                               patch.scalar(context.type, choice.ifFalse)});
}

/// Multiplying the lowest number by this gives its neighbor.
double nearlyOne(DataType type) { return 1 - epsilonOf(type) / 2; }

/// A mask of -inf becomes a finite one and a factor for each row, which costs each layer one node less than a test for
/// NaN.
void guardRows(Bias& bias, LoweringContext& context) {
  auto choice = asChoice(*bias.addend);
  if (choice && std::isfinite(choice->ifTrue) && std::isfinite(choice->ifFalse)) return;
  const bool masksWhereFalse = choice && choice->ifTrue == 0 && std::isinf(choice->ifFalse) && choice->ifFalse < 0;
  const Shape shape = choice ? padded(*choice->condition->shape(), 4) : Shape();
  if (!masksWhereFalse || context.type != DataType::Float || shape[1] != 1) {
    bias.zeroesNan = true;
    return;
  }
  Value* flags = build::cast(context.patch, context.relayout.reshape(choice->condition, shape), context.type);
  bias.liveRows = build::reduce(context.patch, Op::ReduceMax, flags, {3});
  choice->ifFalse = -largestFinite(context.type);
  bias.addend = choose(*choice, context);
}

/// The addend without -inf, and with room to add a score.
Value* finite(Value* addend, LoweringContext& context) {
  const double floor = -largestFinite(context.type) / 2;
  if (const auto choice = asChoice(*addend))
    return choose({choice->condition, std::max(choice->ifTrue, floor), std::max(choice->ifFalse, floor)}, context);
  return context.patch.add(Op::Max, {addend, context.patch.scalar(context.type, floor)});
}

/// The addend with the next number up in place of the lowest finite one.
Value* withoutLowest(Value* addend, LoweringContext& context) {
  const double lowest = -largestFinite(context.type);
  if (auto choice = asChoice(*addend)) {
    if (choice->ifTrue != lowest && choice->ifFalse != lowest) return addend;
    for (double* number : {&choice->ifTrue, &choice->ifFalse})
      *number *= *number == lowest ? nearlyOne(context.type) : 1;
    return choose(*choice, context);
  }
  const auto lacksLowest = [&](int64_t /*index*/, std::span<const double> numbers) {
    return std::ranges::count(numbers, lowest) == 0;
  };
  if (addend->constant && addend->constant->allChunks(lacksLowest)) return addend;
  return context.patch.add(Op::Mul, {addend, context.patch.scalar(context.type, nearlyOne(context.type))});
}

/// The kernels broadcast a bias over batch and heads, but not over queries or keys.
Value* atFullSize(Value* addend, LoweringContext& context) {
  const Shape shape = padded(*addend->shape(), 4);
  Shape target{context.block.queries, context.block.keys};
  for (size_t i = 0; i < 2; ++i) target[i] = context.prover.equal(shape[2 + i], target[i]) ? 1 : target[i];
  if (product(target) == 1) return context.relayout.reshape(addend, shape);
  return context.expand(addend, addend->fact.hasRank(4) ? target : padded(target, 4));
}

}  // namespace

std::optional<Bias> biasOf(LoweringContext& context, DeadRows rows) {
  Bias bias;
  for (const Step& step : context.block.spelling.steps) {
    const auto sum = after(bias.addend, step, context);
    if (!sum) return std::nullopt;
    bias.addend = *sum;
  }
  if (bias.addend == nullptr) return bias;
  if (context.block.spelling.zeroesNan && rows == DeadRows::Meaningless) {
    bias.addend = finite(bias.addend, context);
  } else if (context.block.spelling.zeroesNan) {
    guardRows(bias, context);
  }
  bias.addend = atFullSize(rows == DeadRows::AvoidLowest ? withoutLowest(bias.addend, context) : bias.addend, context);
  return bias.addend != nullptr ? std::optional(bias) : std::nullopt;
}

}  // namespace onnxslim::attention
