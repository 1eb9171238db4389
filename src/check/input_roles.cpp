#include "check/input_roles.hpp"

#include <algorithm>
#include <unordered_set>

#include "infer/operands.hpp"
#include "ir/roles.hpp"

namespace onnxslim {
namespace {

bool isAny(Op op, std::initializer_list<Op> ops) { return std::ranges::find(ops, op) != ops.end(); }

/// Whether the node's result holds the numbers of this operand as they are.
bool carriesNumbers(const Use& use) {
  const Op op = use.node->op;
  return op == Op::Concat || ((onlyMoves(op) || op == Op::Cast || op == Op::CastLike) && roleOf(use) == Role::Data);
}

bool keepsImage(const Use& use) {
  return carriesNumbers(use) || isElementwise(use.node->op) || isQuantize(use.node->op) || isDequantize(use.node->op) ||
         isAny(use.node->op, {Op::Resize, Op::BatchNormalization}) || use.node->op == Op::DynamicQuantizeLinear ||
         use.node->type == "SpaceToDepth";
}

/// The uses of `start`, and of all that is made from it by uses that `leadsOn` accepts.
std::vector<Use> usesFrom(const Value& start, bool (*leadsOn)(const Use&)) {
  std::vector<Use> uses = start.uses();
  std::unordered_set<const Node*> seen;
  for (size_t i = 0; i < uses.size(); ++i) {
    const Use use = uses[i];
    if (!leadsOn(use) || !seen.insert(use.node).second) continue;
    for (const Value* output : use.node->outputs) {
      if (output != nullptr) uses.insert(uses.end(), output->uses().begin(), output->uses().end());
    }
  }
  return uses;
}

int64_t rowsOf(const Value* table, int64_t axis) {
  const Shape* shape = table != nullptr ? table->shape() : nullptr;
  const auto index = shape != nullptr ? normalizeAxis(axis, shape->size()) : std::nullopt;
  constexpr int64_t kLikelyRows = 2;
  return index ? (*shape)[*index].constant().value_or(kLikelyRows) : kLikelyRows;
}

/// A fused attention gets a mask of integers through the table [0, 1].
bool looksUpFlag(const Use& use) {
  return use.node->op == Op::Gather && use.index == 1 && use.node->input(0)->fact.constantElements() == Ints{0, 1};
}

std::optional<int64_t> tableIndexedBy(const Use& use) {
  const Node& node = *use.node;
  if (looksUpFlag(use)) return std::nullopt;
  if (node.op == Op::MsEmbedLayerNormalization) {
    if (use.index <= 1) return rowsOf(node.input(use.index == 0 ? 2 : 4), 0);
    return use.index == 8 ? std::optional(rowsOf(node.input(3), 0)) : std::nullopt;
  }
  if (roleOf(use) != Role::Indices) return std::nullopt;
  if (isAny(node.op, {Op::Gather, Op::GatherElements})) return rowsOf(node.input(0), node.intAttribute("axis", 0));
  if (node.op == Op::MsGatherBlockQuantized) return rowsOf(node.input(0), node.intAttribute("gather_axis", 0));
  return std::nullopt;
}

bool readsAsMask(const Use& use) {
  const Node& node = *use.node;
  if (looksUpFlag(use)) return true;
  if (node.op == Op::Mul) return std::ranges::any_of(node.output()->uses(), looksUpFlag);
  if (node.op == Op::Sub) return use.index == 1 && uniformOf(node.input(0)) == 1;
  if (node.op == Op::Equal)
    return uniformOf(node.input(1 - use.index)) == 0 || uniformOf(node.input(1 - use.index)) == 1;
  return node.op == Op::Cast && node.output() != nullptr && node.output()->type() == DataType::Bool;
}

/// Signs of a mask that count only for integers.
bool countsOrMasks(const Use& use) {
  return isAny(use.node->op, {Op::CumSum, Op::ReduceSum, Op::MsAttention, Op::MsQAttention, Op::MsMultiHeadAttention,
                              Op::MsEmbedLayerNormalization});
}

bool slidesWindow(const Use& use) { return use.index == 0 && hasAnyTrait(use.node->op, kConvolves | kPools); }

std::optional<size_t> growingAxisOf(const Value& input) {
  for (const Use& use : input.uses()) {
    const Node& node = *use.node;
    if (node.op == Op::Concat && use.index == 0 && node.inputs().size() == 2) return axisOf(node, 0);
    if (roleOf(use) == Role::Past) return 3;
    if ((roleOf(use) == Role::PastKey || roleOf(use) == Role::PastValue) && input.fact.hasRank(4)) return 2;
  }
  return std::nullopt;
}

}  // namespace

InputRole roleOf(const Value& input) {
  using Kind = InputRole::Kind;
  const DataType type = input.type();
  const std::vector<Use> uses = usesFrom(input, carriesNumbers);
  std::optional<int64_t> limit;
  for (const Use& use : uses) {
    if (const auto rows = tableIndexedBy(use)) limit = std::min(*rows, limit.value_or(*rows));
  }
  if (limit && type != DataType::Bool) return {Kind::Index, std::max<int64_t>(*limit, 1)};

  const bool isConvolved = std::ranges::any_of(usesFrom(input, keepsImage), slidesWindow);
  const auto dims = input.fact.staticDims();
  const bool isSingle = dims && elementCount(*dims) == 1;
  const bool isMask = std::ranges::any_of(uses, readsAsMask) ||
                      (isInteger(type) && input.fact.hasRank(2) && std::ranges::any_of(uses, countsOrMasks));
  if (type == DataType::Bool || (isMask && !isConvolved)) return {isSingle ? Kind::Flag : Kind::Mask};
  if (isInteger(type) && bitsOf(type) > 8 && !isConvolved) return {Kind::Count};
  return {Kind::Data, 0, isConvolved ? std::nullopt : growingAxisOf(input), isConvolved};
}

}  // namespace onnxslim
