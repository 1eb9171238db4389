#include "target/onnxruntime_faults.hpp"

#include <algorithm>

#include "infer/operands.hpp"

namespace onnxslim {
namespace {

constexpr int kFarthest = 8;

/// The runtime's order of types: bool, integers, floats.
int kindOf(DataType type) {
  if (isFloat(type)) return 2;
  return type == DataType::Bool ? 0 : 1;
}

int stepInKind(const Node& cast) { return kindOf(cast.output()->type()) - kindOf(cast.input(0)->type()); }

bool endsLossyCasts(const Value& value, int depth = 0) {
  const Node* cast = value.producedBy(Op::Cast);
  if (cast == nullptr || stepInKind(*cast) > 0 || depth > kFarthest) return false;
  return !holdsAllValues(value.type(), cast->input(0)->type()) || endsLossyCasts(*cast->input(0), depth + 1);
}

bool startsCastsToLowerKind(const Value& value, int depth = 0) {
  return depth <= kFarthest && std::ranges::any_of(value.uses(), [&](const Use& use) {
           if (use.node->op != Op::Cast) return false;
           const int step = stepInKind(*use.node);
           return step < 0 || (step == 0 && startsCastsToLowerKind(*use.node->output(), depth + 1));
         });
}

bool followsReductionFromEnd(const Value& value, int& fuel) {
  const Node* node = value.producer;
  if (node == nullptr || value.shape() == nullptr || --fuel < 0) return false;
  if (isReduction(node->op)) {
    const auto axes = constantListOperand(*node, "axes", 1);
    return !axes || std::ranges::any_of(*axes, [](int64_t axis) { return axis < 0; });
  }
  if (std::ranges::count(*value.shape(), Dim(1)) == 0 || !(isElementwise(node->op) || node->op == Op::Transpose))
    return false;
  return std::ranges::any_of(
      node->inputs(), [&](const Value* input) { return input != nullptr && followsReductionFromEnd(*input, fuel); });
}

/// The tensor whose size at this place a part of a target reads, in the one spelling that the runtime knows.
const Value* sourceOfSize(const Value& part, size_t place) {
  const Node* unsqueeze = part.producedBy(Op::Unsqueeze);
  const Node* gather = unsqueeze != nullptr ? unsqueeze->input(0)->producedBy(Op::Gather) : nullptr;
  const Node* shape = gather != nullptr ? gather->input(0)->producedBy(Op::Shape) : nullptr;
  return shape != nullptr && scalarOf(gather->input(1)) == static_cast<double>(place) ? shape->input(0) : nullptr;
}

bool isSameOperand(const Value* a, const Value* b) {
  return a == b ||
         (a != nullptr && b != nullptr && a->constant && b->constant && identical(*a->constant, *b->constant));
}

bool endsPair(const Value& value) {
  const Node* node = value.producer;
  return node != nullptr && isDequantize(node->op) && node->input(0)->producer != nullptr &&
         isQuantize(node->input(0)->producer->op);
}

bool isMovedFromPair(const Value& value, int depth = 0) {
  const Node* node = value.producer;
  return endsPair(value) ||
         (node != nullptr && onlyMoves(node->op) && depth < kFarthest && isMovedFromPair(*node->input(0), depth + 1));
}

}  // namespace

bool isMisreadCast(const Node& node) {
  return node.op == Op::Cast && stepInKind(node) < 0 && endsLossyCasts(*node.input(0));
}

bool joinsMisreadCasts(const Value& from, const Value& to) {
  if (!endsLossyCasts(to)) return false;
  const bool isSameCast = from.producedBy(Op::Cast) != nullptr && from.producer->input(0) == to.producer->input(0);
  return !isSameCast && startsCastsToLowerKind(from);
}

bool joinsQuantizePairs(const Value& from, const Value& to) {
  return endsPair(to) && !endsPair(from) && std::ranges::any_of(from.uses(), [&](const Use& use) {
           return isQuantize(use.node->op) && use.index == 0 &&
                  !(isSameOperand(use.node->input(1), to.producer->input(1)) &&
                    isSameOperand(use.node->input(2), to.producer->input(2)));
         });
}

bool changesMovesAfterQuantizePair(const Value& from, const Value& to) {
  if (from.producer == nullptr || !isMovedFromPair(to)) return false;
  if (from.producer->op == Op::Identity) return false;  // the optimizer removes that first
  return from.producer->op != to.producer->op || from.producer->input(0) != to.producer->input(0);
}

bool isWrongInHalf(const Node& node) {
  return node.op == Op::Attention && !node.input(0)->fact.hasRank(4) &&
         node.intAttribute("q_num_heads", 0) != node.intAttribute("kv_num_heads", 0);
}

bool mayHaveWrongShape(const Value& value) {
  int fuel = 24;
  return followsReductionFromEnd(value, fuel);
}

bool isMisreadTarget(const Node& reshape, const Value& target) {
  const Node* concat = target.producedBy(Op::Concat);
  if (reshape.op != Op::Reshape || concat == nullptr || reshape.intAttribute("allowzero", 0) != 0) return false;
  size_t place = 0;
  int64_t copied = 0;
  int64_t computed = 0;
  int64_t either = 0;  // the runtime may or may not see that another tensor has the input's shape
  for (const Value* part : concat->inputs()) {
    const auto elements = elementsOf(part);
    if (!elements) return false;
    if (const auto numbers = constants(*elements)) {
      if (std::ranges::count(*numbers, -1) > 0) return false;
      copied += std::ranges::count(*numbers, 0);
    } else if (elements->size() != 1) {
      return false;
    } else if (const Value* source = sourceOfSize(*part, place)) {
      ++(source == reshape.input(0) ? copied : either);
    } else {
      ++computed;
    }
    place += elements->size();
  }
  return computed <= 1 && computed + either >= 1 && copied + computed + either >= 2;
}

}  // namespace onnxslim
