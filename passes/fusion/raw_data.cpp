#include "fusion/raw_data.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "ir/roles.hpp"

namespace onnxslim {
namespace {

bool isLayer(Op op) {
  using enum Op;
  constexpr std::array kOthers{Einsum,           BatchNormalization, InstanceNormalization,
                               RMSNormalization, GroupNormalization, MsEmbedLayerNormalization,
                               Softmax};
  return hasAnyTrait(op, kMultiplies | kConvolves | kRecurs | kAttends | kLayerNorm) ||
         std::ranges::count(kOthers, op) > 0;
}

/// Whether an offset of this operand would be one of the result. That of a mask, a factor for whole rows, would not.
bool passesOffset(const Node& node, size_t index) {
  const Value* input = node.input(index);
  if (input == nullptr || input->constant || input->fact.elements || input->type() == DataType::Bool) return false;
  const Shape* shape = input->shape();
  const bool scalesRows = node.op == Op::Mul && shape != nullptr && !shape->empty() && shape->back() == 1 &&
                          !node.input(1 - index)->constant;
  const Role role = roleOf(node.op, index);
  return !scalesRows && (role == Role::Data || role == Role::None);
}

}  // namespace

bool mayBeRawData(const Value& value) {
  constexpr size_t kMostVisited = 512;  // the residual sums of a deep model
  std::unordered_set<const Value*> seen{&value};
  for (std::vector<const Value*> pending{&value}; !pending.empty() && seen.size() <= kMostVisited;) {
    const Node* node = pending.back()->producer;
    pending.pop_back();
    if (node == nullptr || !node->subgraphs().empty()) return true;
    for (size_t i = 0; !isLayer(node->op) && i < node->inputs().size(); ++i) {
      if (passesOffset(*node, i) && seen.insert(node->input(i)).second) pending.push_back(node->input(i));
    }
  }
  return false;
}

}  // namespace onnxslim
