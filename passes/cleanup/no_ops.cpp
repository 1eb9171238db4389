#include <algorithm>

#include "cleanup/cleanup.hpp"
#include "infer/fill.hpp"

namespace onnxslim {
namespace {

/// Whether broadcasting the others against the input at `index` leaves its shape as it is.
bool keepsShapeOf(const Node& node, size_t index, const Prover& prover) {
  const Shape* shape = node.input(index)->shape();
  return std::ranges::all_of(node.inputs(), [&](const Value* other) {
    if (other == node.input(index) || other->fact.hasRank(0)) return true;
    return shape != nullptr && other->shape() != nullptr && prover.broadcastsInto(*other->shape(), *shape);
  });
}

Value* besideNeutral(const Node& node, double neutral, const Prover& prover) {
  for (size_t kept = 0; kept < (commutes(node.op) ? 2 : 1); ++kept) {
    if (fillOf(node.input(1 - kept)) == neutral && keepsShapeOf(node, kept, prover)) return node.input(kept);
  }
  return nullptr;
}

Value* chosenBranch(const Node& where, const Prover& prover) {
  const auto condition = fillOf(where.input(0));
  if (!condition && where.input(1) != where.input(2)) return nullptr;
  const size_t chosen = condition == 0 ? 2 : 1;
  return keepsShapeOf(where, chosen, prover) ? where.input(chosen) : nullptr;
}

bool takesEverything(const Node& slice, const Prover& prover) {
  const auto axes = slicedAxes(slice);
  return axes && std::ranges::all_of(*axes, [](const SlicedAxis& axis) { return axis.step > 0; }) &&
         prover.sameShape(*slice.input(0), *slice.output());
}

bool gathersInOrder(const Node& gather, const Prover& prover) {
  const Value& indices = *gather.input(1);
  if (!indices.fact.hasRank(1) || !prover.sameShape(*gather.input(0), *gather.output())) return false;
  if (const Node* range = indices.producedBy(Op::Range))
    return scalarOf(range->input(0)) == 0 && scalarOf(range->input(2)) == 1;
  return indices.constant && indices.constant->allChunks([](int64_t index, std::span<const double> numbers) {
    return std::ranges::all_of(numbers, [&](double number) { return number == static_cast<double>(index++); });
  });
}

bool allAre(const Node& node, std::string_view attribute, int64_t number) {
  return std::ranges::all_of(node.intsAttribute(attribute, {}), [&](int64_t entry) { return entry == number; });
}

bool passesFirstInput(const Node& node, const Prover& prover) {
  const Value& input = *node.input(0);
  switch (node.op) {
    case Op::Identity:
      return true;
    case Op::Dropout:
      return isDeterministic(node);
    case Op::Cast:
    case Op::CastLike:
      return input.type() != DataType::Undefined && input.type() == node.output()->type();
    case Op::Concat:
    case Op::Max:
    case Op::Mean:
    case Op::Min:
    case Op::Sum:
      return node.inputs().size() == 1;
    case Op::Split:
      return node.outputs.size() == 1;
    case Op::Clip:
      return node.version >= 11 && node.input(1) == nullptr && node.input(2) == nullptr && isInteger(input.type());
    case Op::Pad: {
      const auto pads = constantListOperand(node, "pads", 1);
      return pads && std::ranges::all_of(*pads, [](int64_t pad) { return pad == 0; });
    }
    case Op::Transpose: {
      const auto permutation = permutationOf(node);
      return permutation && std::ranges::is_sorted(*permutation);
    }
    case Op::Slice:
      return takesEverything(node, prover);
    case Op::Gather:
      return gathersInOrder(node, prover);
    case Op::AveragePool:
    case Op::MaxPool:
      return allAre(node, "kernel_shape", 1) && allAre(node, "strides", 1) && allAre(node, "pads", 0);
    default:  // the other roots change nothing if they keep the shape
      return prover.sameShape(input, *node.output());
  }
}

Value* passedValue(const Node& node, const Prover& prover) {
  switch (node.op) {
    case Op::Add:
    case Op::Sub:
    case Op::Or:
    case Op::Xor:
      return besideNeutral(node, 0, prover);
    case Op::Mul:
    case Op::Div:
    case Op::Pow:
    case Op::And:
      return besideNeutral(node, 1, prover);
    case Op::Where:
      return chosenBranch(node, prover);
    default:
      return passesFirstInput(node, prover) ? node.input(0) : nullptr;
  }
}

/// An output needs a node of its own graph to give it its name, and the writer would add this one back.
bool onlyNamesAnOutput(const Node& node) {
  const Value& input = *node.input(0);
  return node.op == Op::Identity && node.output()->isGraphOutput() && !input.constant &&
         (input.producer == nullptr || input.graph != node.graph || input.isGraphOutput());
}

Verdict removeRepeat(Node& node, Patch& patch) {
  const Node* inner = node.input(0)->producedBy(node.op);
  if (inner == nullptr) return Verdict::noMatch();
  const bool undoes = node.op == Op::Not || node.op == Op::Neg;  // the others do nothing the second time
  return replaceWith(node, undoes ? inner->input(0) : node.input(0), patch);
}

}  // namespace

Rule removeNoOps() {
  return {"remove-no-op",
          {Op::Identity,  Op::Dropout, Op::Cast,
           Op::CastLike,  Op::Concat,  Op::Max,
           Op::Mean,      Op::Min,     Op::Sum,
           Op::Split,     Op::Clip,    Op::Pad,
           Op::Transpose, Op::Slice,   Op::Gather,
           Op::MaxPool,   Op::Reshape, Op::AveragePool,
           Op::Flatten,   Op::Squeeze, Op::Unsqueeze,
           Op::Expand,    Op::Tile,    Op::Add,
           Op::Sub,       Op::Or,      Op::Xor,
           Op::Mul,       Op::Div,     Op::Pow,
           Op::And,       Op::Where,   Op::GlobalAveragePool},
          [](Node& node, Patch& patch) {
            if (node.output() == nullptr || node.usesExtraOutputs() || onlyNamesAnOutput(node))
              return Verdict::noMatch();
            Value* passed = passedValue(node, patch.prover());
            return passed != nullptr ? replaceWith(node, passed, patch) : Verdict::noMatch();
          },
          Rule::Group::Removal};
}

Rule removeRepeats() {
  return {"remove-repeat",
          {Op::Not, Op::Neg, Op::Relu, Op::Abs, Op::Floor, Op::Ceil, Op::Round, Op::Sign},
          removeRepeat,
          Rule::Group::Removal};
}

}  // namespace onnxslim
