#include "samples/input_roles.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "infer/operands.hpp"
#include "infer/size_check.hpp"
#include "ir/roles.hpp"

namespace onnxslim {
namespace {

bool isAny(Op op, std::initializer_list<Op> ops) { return std::ranges::find(ops, op) != ops.end(); }

/// Whether the node's result holds the numbers of this operand as they are.
bool carriesNumbers(const Use& use) {
  const Op op = use.node->op;
  if (endsSizeCheck(*use.node)) return use.index == 0;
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
    if (const auto axis = node.op == Op::Cast ? growingAxisOf(*node.output()) : std::nullopt) return axis;
    if (roleOf(use) == Role::Past) return 3;
    if ((roleOf(use) == Role::PastKey || roleOf(use) == Role::PastValue) && input.fact.hasRank(4)) return 2;
  }
  return std::nullopt;
}

bool hasShapeOfSignal(const Value& input) {
  const Shape* shape = input.shape();
  if (!isFloat(input.type()) || shape == nullptr || shape->empty() || shape->back().constant()) return false;
  return shape->size() <= 2 || (shape->size() == 3 && (*shape)[1].constant() == 1);
}

bool takesSpectrum(const Use& use) { return use.index == 0 && isAny(use.node->op, {Op::STFT, Op::DFT}); }

bool holdsOneNumber(const Value& input) {
  const auto dims = input.fact.staticDims();
  return dims && elementCount(*dims) == 1;
}

std::vector<double> knownNumbersOf(const Value& value) {
  if (const auto number = scalarOf(&value)) return {*number};
  const Ints elements = value.fact.constantElements().value_or(Ints());
  return {elements.begin(), elements.end()};
}

std::vector<double> notableValuesOf(const Value& input, const InputRole& role) {
  using enum Op;
  constexpr size_t kMostValues = 15;
  const DataType type = input.type();
  if (role.kind == InputRole::Kind::Mask || !(isFloat(type) || isInteger(type))) return {};
  std::set<double> values;
  const auto consider = [&](double value) {
    const bool isRow = role.kind != InputRole::Kind::Index || (value >= 0 && value < static_cast<double>(role.limit));
    if (!isRow || !(std::abs(value) < INT32_MAX)) return;
    const double stored = Tensor::scalar(type, value).numbers()[0];
    if (isFloat(type) ? std::isfinite(stored) : stored == value) values.insert(value);
  };
  for (const Use& use : usesFrom(input, carriesNumbers)) {
    const Op op = use.node->op;
    const bool isBound = holdsOneNumber(input) && isAny(op, {Less, LessOrEqual, Greater, GreaterOrEqual});
    if (op != Equal && !isBound) continue;
    for (const double constant : knownNumbersOf(*use.node->input(1 - use.index))) {
      // A float right at a bound would make the result depend on its last bit.
      if (op == Equal || isInteger(type)) consider(constant);
      if (!isBound) continue;
      const double step = isInteger(type) ? 1 : (constant != 0 ? std::abs(constant) / 2 : 0.5);
      consider(isInteger(type) ? std::ceil(constant) - step : constant - step);
      consider(isInteger(type) ? std::floor(constant) + step : constant + step);
    }
  }
  const auto isBit = [](double value) { return value == 0 || value == 1; };
  if (role.kind == InputRole::Kind::Flag && std::ranges::all_of(values, isBit)) return {};
  std::vector<double> largestFirst(values.rbegin(), values.rend());
  largestFirst.resize(std::min(largestFirst.size(), kMostValues));
  return largestFirst;
}

InputRole basicRoleOf(const Value& input) {
  using Kind = InputRole::Kind;
  const DataType type = input.type();
  const std::vector<Use> uses = usesFrom(input, carriesNumbers);
  std::optional<int64_t> limit;
  for (const Use& use : uses) {
    if (const auto rows = tableIndexedBy(use)) limit = std::min(*rows, limit.value_or(*rows));
  }
  if (limit && type != DataType::Bool) return {Kind::Index, std::max<int64_t>(*limit, 1)};

  const bool isConvolved = std::ranges::any_of(usesFrom(input, keepsImage), slidesWindow);
  const bool isMask = std::ranges::any_of(uses, readsAsMask) ||
                      (isInteger(type) && input.fact.hasRank(2) && std::ranges::any_of(uses, countsOrMasks));
  if (type == DataType::Bool || (isMask && !isConvolved)) return {holdsOneNumber(input) ? Kind::Flag : Kind::Mask};
  if (isInteger(type) && bitsOf(type) > 8 && !isConvolved) return {Kind::Count};
  return {Kind::Data, 0, isConvolved ? std::nullopt : growingAxisOf(input), isConvolved};
}

}  // namespace

InputRole roleOf(const Value& input) {
  InputRole role = basicRoleOf(input);
  role.isSignal = role.kind == InputRole::Kind::Data && !role.growingAxis && hasShapeOfSignal(input);
  role.isWindowed =
      role.isSignal && (role.isConvolved || std::ranges::any_of(usesFrom(input, keepsImage), takesSpectrum));
  role.notableValues = notableValuesOf(input, role);
  return role;
}

}  // namespace onnxslim
