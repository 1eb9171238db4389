#include "fusion/attention/padding_mask.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "infer/operands.hpp"
#include "rewrite/builders.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"

namespace onnxslim::attention {
namespace {

/// No exporter spends more nodes on a mask.
constexpr size_t kLongestMaskChain = 16;

/// The numbers that a value holds where a boolean is false, and where it is true.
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

/// Of the first value of a chain that ends in a boolean.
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

}  // namespace

std::optional<PaddingMask> asPaddingMask(Value* addend, const Prover& prover) {
  const Values chain = chainAbove(addend);
  const auto isBoolean = [](const Value* value) { return value->type() == DataType::Bool; };
  const auto firstBoolean = std::ranges::find_if(chain, isBoolean);
  const auto levels = firstBoolean != chain.end() ? levelsOf({chain.begin(), firstBoolean + 1}) : std::nullopt;
  if (!levels) return std::nullopt;
  const bool keepsWhereTrue = (*levels)[1] == 0;
  const double fill = (*levels)[keepsWhereTrue ? 0 : 1];
  if ((*levels)[keepsWhereTrue ? 1 : 0] != 0 || !std::isless(fill, 0)) return std::nullopt;

  const auto compact = beforeBroadcasting(chain, prover);
  if (!compact) return std::nullopt;
  // An Expand above a reshape repeats along axes of another meaning, so it has to stay.
  const auto source = std::find_if(chain.begin() + *compact, chain.end() - 1,
                                   [](const Value* value) { return value->producer->op == Op::Expand; });
  if (source < firstBoolean) return std::nullopt;
  const Shape& dims = *chain[*compact]->shape();
  const Shape shape{dims.size() == 4 ? dims[0] : Dim(1), dims.empty() ? Dim(1) : dims.back()};
  return PaddingMask{{firstBoolean, source + 1}, prover.resolve(shape), keepsWhereTrue, fill};
}

Value* maskIndexOf(const PaddingMask& mask, Value* x, Patch& patch) {
  const Prover& prover = patch.prover();
  ShapeBuilder builder(patch, prover);
  builder.offer(mask.chain.back());
  builder.offer(x);
  const Relayout relayout(patch, prover, [&](const Shape& elements) { return builder.list(elements); });
  Value* flags = relayout.reshape(withoutLayout(mask.chain, patch), mask.shape);
  if (flags == nullptr) return nullptr;
  const auto number = [&](double value) { return patch.scalar(DataType::Int32, value); };
  Value* index = mask.keepsWhereTrue ? build::cast(patch, flags, DataType::Int32)
                                     : patch.add(Op::Where, {flags, number(0), number(1)});
  // The kernel broadcasts nothing.
  const Shape whole = prover.resolve(Shape{(*x->shape())[0], (*x->shape())[1]});
  if (prover.equal(mask.shape, whole)) return index;
  Value* target = builder.list(whole);
  return target != nullptr ? patch.add(Op::Expand, {index, target}) : nullptr;
}

}  // namespace onnxslim::attention
