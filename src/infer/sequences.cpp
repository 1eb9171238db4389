#include "infer/context.hpp"

namespace onnxslim {
namespace {

Fact as(Fact::Kind kind, const Fact& fact) { return {kind, fact.type, fact.shape}; }

Fact splitItems(const InferContext& context) {
  const auto axis = axisOf(context.node, 0);
  Fact items{Fact::Kind::Sequence, context.type(), axis ? context.fact(0).shape : std::nullopt};
  if (!axis) return items;
  (*items.shape)[*axis] = context.node.input(1) == nullptr ? Dim(1) : Dim::unknown();
  if (context.node.intAttribute("keepdims", 1) == 0) {
    items.shape->erase(items.shape->begin() + static_cast<ptrdiff_t>(*axis));
    if (context.node.input(1) != nullptr) items.shape.reset();  // runtimes differ on whether the flag counts then
  }
  return items;
}

std::optional<Shape> joinedShape(const InferContext& context) {
  std::optional<Shape> shape = context.fact(0).shape;
  if (!shape) return shape;
  const bool stacks = context.node.intAttribute("new_axis", 0) != 0;
  const auto axis = normalizeAxis(context.node.intAttribute("axis", 0), shape->size() + (stacks ? 1 : 0));
  if (!axis) return std::nullopt;
  if (stacks) shape->insert(shape->begin() + static_cast<ptrdiff_t>(*axis), 0);
  (*shape)[*axis] = Dim::unknown();
  return shape;
}

}  // namespace

bool inferSequence(InferContext& context) {
  constexpr Fact::Kind kSequence = Fact::Kind::Sequence;
  Fact& result = context.results[0];
  switch (context.node.op) {
    case Op::SequenceEmpty:
      result = {kSequence,
                static_cast<DataType>(context.node.intAttribute("dtype", static_cast<int64_t>(DataType::Float)))};
      break;
    case Op::SequenceConstruct:
    case Op::SequenceInsert: {
      const size_t count = context.node.op == Op::SequenceInsert ? 2 : context.node.inputs().size();
      result = as(kSequence, context.fact(0));
      for (size_t i = 1; i < count; ++i)
        result = eitherOf(result, context.prover, as(kSequence, context.fact(i)), context.prover);
      break;
    }
    case Op::SequenceErase:
      result = as(kSequence, context.fact(0));
      break;
    case Op::SplitToSequence:
      result = splitItems(context);
      break;
    case Op::SequenceAt:
      result = as(Fact::Kind::Tensor, context.fact(0));
      break;
    case Op::SequenceLength:
      context.giveAs(DataType::Int64, Shape());
      break;
    case Op::ConcatFromSequence:
      context.give(joinedShape(context));
      break;
    default:
      return false;
  }
  return true;
}

}  // namespace onnxslim
