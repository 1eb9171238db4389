#include "fusion/attention/padding_mask.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"

namespace onnxslim::attention {
namespace {

/// No exporter spends more nodes on a mask.
constexpr size_t kLongestMaskChain = 16;

/// With a milder one, the integers may be counts or distances that are meant to weigh the scores.
constexpr double kMildestFill = -1e4;

/// The numbers that a value holds where a flag is 0, and where it is 1.
using Levels = std::array<double, 2>;

/// The one operand of an elementwise or layout node that is not a single number or a shape. Null for any other node.
Value* varyingOperand(const Node& node) {
  if (onlyReshapes(node.op)) return node.input(0);
  switch (node.op) {
    case Op::Cast:
    case Op::Expand:
    case Op::Neg:
    case Op::Not:
      return node.input(0);
    case Op::Where:
      return scalarOf(node.input(1)) && scalarOf(node.input(2)) ? node.input(0) : nullptr;
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Equal:
    case Op::Greater:
    case Op::Less:
      if (scalarOf(node.input(1))) return node.input(0);
      return scalarOf(node.input(0)) ? node.input(1) : nullptr;
    default:
      return nullptr;
  }
}

/// `value`, then the varying operand of its producer, and so on.
Values chainAbove(Value* value) {
  Values chain;
  while (value != nullptr && value->shape() != nullptr && chain.size() < kLongestMaskChain) {
    chain.push_back(value);
    value = value->producer != nullptr ? varyingOperand(*value->producer) : nullptr;
  }
  return chain;
}

/// What the node gives where its varying operand is `x`. Nothing if rounding or wrapping could play a part.
std::optional<double> levelAfter(const Node& node, double x) {
  if (onlyReshapes(node.op) || node.op == Op::Expand) return x;
  if (node.op == Op::Where) return scalarOf(node.input(x != 0 ? 1 : 2));
  if (!isFloat(node.output()->type()) || (x != 0 && std::abs(x) != 1)) return std::nullopt;
  const auto operand = [&](size_t index) { return scalarOf(node.input(index)).value_or(x); };
  switch (node.op) {
    case Op::Cast:
      return x;
    case Op::Neg:
      return -x;
    case Op::Add:
      return operand(0) + operand(1);
    case Op::Sub:
      return operand(0) - operand(1);
    case Op::Mul:
      return operand(0) * operand(1);
    default:
      return std::nullopt;
  }
}

/// Of the first value of a chain that ends in the flags.
std::optional<Levels> levelsOf(std::span<Value* const> chain) {
  Levels levels{0, 1};
  for (size_t i = chain.size() - 1; i-- > 0;) {
    for (double& level : levels) {
      const auto next = levelAfter(*chain[i]->producer, level);
      if (!next) return std::nullopt;
      level = *next;
    }
  }
  return levels;
}

/// The last value of the chain that still has the axes of the scores, if it is alike for all heads and queries.
std::optional<size_t> beforeBroadcasting(const Values& chain, const Prover& prover) {
  size_t last = 0;
  while (last + 1 < chain.size() && !onlyReshapes(chain[last]->producer->op)) ++last;
  const Shape shape = prover.resolve(*chain[last]->shape());
  const auto isOne = [&](size_t fromEnd) { return shape.size() < fromEnd || shape[shape.size() - fromEnd] == 1; };
  return shape.size() <= 4 && isOne(2) && isOne(3) ? std::optional(last) : std::nullopt;
}

/// Computes the first value of the chain from the last, and leaves out the nodes that only reshape or repeat.
Value* withoutLayout(const Values& chain, Patch& patch) {
  Value* result = chain.back();
  for (size_t i = chain.size() - 1; i-- > 0;) {
    const Node& node = *chain[i]->producer;
    if (onlyReshapes(node.op) || node.op == Op::Expand) continue;
    Values inputs = node.inputs();
    std::ranges::replace(inputs, chain[i + 1], result);
    result = inputs == node.inputs() ? chain[i] : patch.addLike(node, inputs).output();
  }
  return result;
}

/// Whether the first value of the chain holds the integers of one of the model's inputs as they are.
bool holdsGivenIntegers(std::span<Value* const> chain) {
  const auto isInteger = [](const Value* value) {
    return value->type() == DataType::Int32 || value->type() == DataType::Int64;
  };
  const auto passesOn = [](const Value* value) {
    const Op op = value->producer->op;
    return onlyReshapes(op) || op == Op::Expand || op == Op::Cast;
  };
  const Value& origin = *chain.back();
  return origin.producer == nullptr && origin.graph != nullptr && origin.graph->owner == nullptr &&
         std::ranges::all_of(chain, isInteger) && std::ranges::all_of(chain.first(chain.size() - 1), passesOn);
}

/// Looks the integers up in the table [0, 1]. mask_index cannot express another number, so one ends the run with an
/// error, and never gives a wrong result.
Value* checkedFlags(Value* flags, const PaddingMask& mask, Patch& patch) {
  if (!mask.overflowsOnNegative) {  // Gather would take a negative index, but m * (2m - 1) is above 1 for those
    Value* factor = patch.add(Op::Sub, {patch.add(Op::Add, {flags, flags}), patch.scalar(flags->type(), 1)});
    flags = patch.add(Op::Mul, {flags, factor});
  }
  return patch.add(Op::Gather, {patch.constant(Tensor::ofIntegers(DataType::Int32, {2}, Ints{0, 1})), flags});
}

Value* keptKeys(Value* flags, const PaddingMask& mask, Patch& patch) {
  if (flags->type() != DataType::Bool) return checkedFlags(flags, mask, patch);
  if (mask.keepsWhereTrue) return build::cast(patch, flags, DataType::Int32);
  return patch.add(Op::Where, {flags, patch.scalar(DataType::Int32, 0), patch.scalar(DataType::Int32, 1)});
}

}  // namespace

std::optional<PaddingMask> asPaddingMask(Value* addend, const Prover& prover) {
  const Values chain = chainAbove(addend);
  const auto isBoolean = [](const Value* value) { return value->type() == DataType::Bool; };
  auto flags = std::ranges::find_if(chain, isBoolean);
  const bool isOfIntegers = flags == chain.end();
  if (isOfIntegers) flags = std::ranges::find_if(chain, [](const Value* value) { return !isFloat(value->type()); });
  const auto levels = flags != chain.end() ? levelsOf({chain.begin(), flags + 1}) : std::nullopt;
  if (!levels) return std::nullopt;
  const bool keepsWhereTrue = (*levels)[1] == 0;
  const double fill = (*levels)[keepsWhereTrue ? 0 : 1];
  if ((*levels)[keepsWhereTrue ? 1 : 0] != 0 || !std::isless(fill, 0)) return std::nullopt;
  if (isOfIntegers && !(keepsWhereTrue && fill <= kMildestFill && holdsGivenIntegers({flags, chain.end()})))
    return std::nullopt;

  const auto compact = beforeBroadcasting(chain, prover);
  if (!compact) return std::nullopt;
  // An Expand above a reshape repeats along axes of another meaning, so it has to stay.
  const auto source = std::find_if(chain.begin() + *compact, chain.end() - 1,
                                   [](const Value* value) { return value->producer->op == Op::Expand; });
  if (source < flags) return std::nullopt;
  const Shape& dims = *chain[*compact]->shape();
  const Shape shape{dims.size() == 4 ? dims[0] : Dim(1), dims.empty() ? Dim(1) : dims.back()};
  const bool overflows = 2 * fill < -largestFinite(addend->type());
  return PaddingMask{{flags, source + 1}, prover.resolve(shape), keepsWhereTrue, fill, overflows};
}

Value* maskIndexOf(const PaddingMask& mask, Value* x, Patch& patch) {
  const Prover& prover = patch.prover();
  ShapeBuilder builder(patch, prover);
  builder.offer(mask.chain.back());
  builder.offer(x);
  const Relayout relayout(patch, prover, [&](const Shape& elements) { return builder.list(elements); });
  Value* flags = relayout.reshape(withoutLayout(mask.chain, patch), mask.shape);
  if (flags == nullptr) return nullptr;
  Value* index = keptKeys(flags, mask, patch);
  // The kernel broadcasts nothing.
  const Shape whole = prover.resolve(Shape{(*x->shape())[0], (*x->shape())[1]});
  if (prover.equal(mask.shape, whole)) return index;
  Value* target = builder.list(whole);
  return target != nullptr ? patch.add(Op::Expand, {index, target}) : nullptr;
}

}  // namespace onnxslim::attention
