#include "rewrite/runtime_faults.hpp"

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
  if (node->domain.empty() && node->type.starts_with("Reduce")) {
    const auto axes = constantListOperand(*node, "axes", 1);
    return !axes || std::ranges::any_of(*axes, [](int64_t axis) { return axis < 0; });
  }
  if (std::ranges::count(*value.shape(), Dim(1)) == 0 || !(isElementwise(node->op) || node->op == Op::Transpose))
    return false;
  return std::ranges::any_of(
      node->inputs(), [&](const Value* input) { return input != nullptr && followsReductionFromEnd(*input, fuel); });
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

bool mayHaveWrongShape(const Value& value) {
  int fuel = 24;
  return followsReductionFromEnd(value, fuel);
}

}  // namespace onnxslim
