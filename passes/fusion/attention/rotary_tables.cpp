#include "fusion/attention/rotary_tables.hpp"

#include <algorithm>

#include "infer/operands.hpp"
#include "infer/ramp.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/layouts.hpp"

namespace onnxslim::attention {
namespace {

Value* beforeReshapes(Value* value) {
  while (value->producer != nullptr && onlyReshapes(value->producer->op)) value = value->producer->input(0);
  return value;
}

/// Whether the elements are 0, 1, 2 and so on.
bool countsFromZero(Value* value, const Prover& prover) {
  const auto ramp = rampOf(*beforeReshapes(value), prover);
  if (!ramp || ramp->offset != 0) return false;
  Dim stride = 1;
  for (size_t i = ramp->shape.size(); i-- > 0; stride = stride * ramp->shape[i]) {
    if (ramp->shape[i] != 1 && ramp->slopes[i] != stride) return false;
  }
  return true;
}

/// The table before it was repeated for each sequence, or null.
Value* sharedTable(const Value& table, const Prover& prover) {
  const Node* expand = table.producedBy(Op::Expand);
  const Shape* own = expand != nullptr ? expand->input(0)->shape() : nullptr;
  const bool fits = own != nullptr && own->size() >= 2 && (own->size() == 2 || own->front() == 1) &&
                    prover.equal(std::span(*own).last(2), std::span(*table.shape()).last(2));
  return fits ? expand->input(0) : nullptr;
}

/// The argument of the function that the table comes from, and the factor after it.
Scaled argumentOf(Value* table, Op function) {
  double factor = 1;
  while (const Node* node = (table = beforeReshapes(table))->producer) {
    if (node->op == function) return {node->input(0), factor};
    const auto scaled = asScaled(*node);
    if (!scaled && (node->op != Op::Cast || !isFloat(node->input(0)->type()))) break;
    factor *= scaled ? scaled->factor : 1;
    table = scaled ? scaled->value : node->input(0);
  }
  return {};
}

/// A constant with one number for each place along this axis of three, maybe repeated for each sequence.
std::optional<Tensor> frequenciesIn(const Value* operand, size_t axis, int64_t pairs) {
  const Node* repeat = operand->producer;
  if (repeat != nullptr && (repeat->op == Op::Tile || repeat->op == Op::Expand)) operand = repeat->input(0);
  if (!operand->constant || operand->type() != DataType::Float) return std::nullopt;
  const Tensor& numbers = *operand->constant;
  const bool fits =
      numbers.count() == pairs && numbers.rank() + axis >= 3 && numbers.dims()[numbers.rank() + axis - 3] == pairs;
  return fits ? std::optional(numbers.reshaped({pairs})) : std::nullopt;
}

/// A MatMul whose inner dim is 1 multiplies as a Mul does.
std::optional<Waves> outerProductOf(const Node& product, size_t pairAxis, int64_t pairs, const Prover& prover) {
  const Shape* left = product.input(0)->shape();
  if (product.op == Op::MatMul && (left == nullptr || left->size() < 2 || left->back() != 1)) return std::nullopt;
  Shape perToken = *product.output()->shape();
  perToken[pairAxis] = 1;
  for (size_t side = 0; side < 2; ++side) {
    Value* positions = product.input(side);
    const auto frequencies = frequenciesIn(product.input(1 - side), pairAxis, pairs);
    if (!frequencies || positions->shape() == nullptr || !prover.equal(*positions->shape(), perToken)) continue;
    const Node* cast = beforeReshapes(positions)->producedBy(Op::Cast);
    if (cast != nullptr && cast->input(0)->type() == DataType::Int64)
      return Waves{beforeReshapes(cast->input(0)), *frequencies};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Turn> turnGiving(const Value& rotated, const Prover& prover) {
  const Node* node = rotated.producer;
  const bool isStandard = node != nullptr && node->op == Op::RotaryEmbedding;
  if (node == nullptr || (!isStandard && node->op != Op::MsRotaryEmbedding) || !rotated.fact.hasRank(3))
    return std::nullopt;
  const auto isKnown = [](const Attribute& attribute) {
    return attribute.name == "num_heads" || attribute.name == "interleaved" || attribute.name == "rotary_embedding_dim";
  };
  const auto hasShape = [](const Value* input) { return input != nullptr && input->shape() != nullptr; };
  if (node->inputs().size() != (isStandard ? 3U : 4U) || !std::ranges::all_of(node->attributes, isKnown) ||
      !std::ranges::all_of(node->inputs(), hasShape)) {
    return std::nullopt;
  }
  Turn turn{node->input(0), node->input(isStandard ? 1 : 2), node->input(isStandard ? 2 : 3)};
  if (!turn.cosines->fact.hasRank(isStandard ? 3 : 2) || !prover.sameShape(*turn.cosines, *turn.sines))
    return std::nullopt;
  turn.pairs = turn.cosines->shape()->back().constant().value_or(0);
  turn.heads = node->intAttribute("num_heads", 0);
  turn.isInterleaved = node->intAttribute("interleaved", 0) != 0;
  const Shape& shape = *rotated.shape();
  const int64_t turned = node->intAttribute("rotary_embedding_dim", 0);
  if (turned != 0 ? turned != 2 * turn.pairs : shape[2] != 2 * turn.pairs * turn.heads) return std::nullopt;
  if (isStandard && sharedTable(*turn.cosines, prover) != nullptr && sharedTable(*turn.sines, prover) != nullptr) {
    turn.cosines = sharedTable(*turn.cosines, prover);
    turn.sines = sharedTable(*turn.sines, prover);
  }
  const Dim rows = product(std::span(*turn.cosines->shape()).first(turn.cosines->shape()->size() - 1));
  turn.isShared = prover.equal(rows, shape[1]);
  if (!turn.isShared && !prover.equal(rows, shape[0] * shape[1])) return std::nullopt;
  if (isStandard) return turn;
  // A single position is where every sequence starts.
  const Shape& places = *node->input(1)->shape();
  const bool fits = places == Shape{1} ? turn.isShared : prover.equal(product(places), rows) && places.size() == 2;
  return fits && countsFromZero(node->input(1), prover) ? std::optional(turn) : std::nullopt;
}

std::optional<Waves> wavesOf(const Turn& turn, const Prover& prover) {
  const Scaled angles = argumentOf(turn.cosines, Op::Cos);
  const Scaled sameAngles = argumentOf(turn.sines, Op::Sin);
  if (angles.value == nullptr || angles.value != sameAngles.value || angles.factor != sameAngles.factor)
    return std::nullopt;
  const Shape shape = prover.resolve(Shape{(*turn.x->shape())[0], (*turn.x->shape())[1], turn.pairs});
  for (const Layout& layout : layoutsOf(angles.value, prover)) {
    const Node* product = layout.source->producer;
    if (product == nullptr || (product->op != Op::MatMul && product->op != Op::Mul) || !layout.source->fact.hasRank(3))
      continue;
    const AxisMap inOrder(prover.resolve(*layout.source->shape()));
    const std::optional<AxisMap> map = layout.map.reshaped(shape);
    if (map != inOrder && map != inOrder.transposed({0, 2, 1})) continue;
    std::optional<Waves> waves = outerProductOf(*product, map == inOrder ? 2 : 1, turn.pairs, prover);
    if (waves) waves->amplitude = angles.factor;
    return waves;
  }
  return std::nullopt;
}

}  // namespace onnxslim::attention
