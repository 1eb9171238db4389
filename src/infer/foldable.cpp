#include "infer/foldable.hpp"

#include <algorithm>

#include "ir/model.hpp"

namespace onnxslim {
namespace {

bool isFoldableWithin(const Value& value, int& fuel) {
  if (value.constant) return true;
  const Node* node = value.producer;
  if (node == nullptr || --fuel < 0) return false;
  if (node->op == Op::Shape || node->op == Op::Size) return node->input(0)->fact.staticDims().has_value();
  return node->subgraphs().empty() && isDeterministic(*node) &&
         std::ranges::all_of(node->inputs(),
                             [&](const Value* input) { return input == nullptr || isFoldableWithin(*input, fuel); });
}

}  // namespace

bool isFoldable(const Value& value) {
  int fuel = 64;
  return isFoldableWithin(value, fuel);
}

}  // namespace onnxslim
