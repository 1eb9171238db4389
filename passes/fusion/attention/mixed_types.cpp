// Exports in fp16 often compute a part of an attention in fp32.
#include <algorithm>

#include "fusion/attention/block.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim::attention {
namespace {

/// The same numbers in fp16. Null unless they provably have such a form.
Value* exactlyInHalf(Value* value, Patch& patch) {
  if (value->type() == DataType::Float16) return value;
  if (const Node* cast = value->producedBy(Op::Cast))
    return cast->input(0)->type() == DataType::Float16 ? cast->input(0) : nullptr;
  if (const auto number = scalarOf(value)) {
    const Tensor half = converted(*value->constant, DataType::Float16);
    return half.numbers()[0] == *number ? patch.constant(half) : nullptr;
  }
  const Node* where = value->producedBy(Op::Where);
  if (where == nullptr || !where->input(1)->constant || !where->input(2)->constant) return nullptr;
  const Values inputs{where->input(0), exactlyInHalf(where->input(1), patch), exactlyInHalf(where->input(2), patch)};
  return std::ranges::count(inputs, nullptr) == 0 ? patch.add(Op::Where, inputs) : nullptr;
}

Value* widened(Value* value, Patch& patch) {
  if (value->type() != DataType::Float16) return value;
  return scalarOf(value) ? patch.constant(converted(*value->constant, DataType::Float))
                         : build::cast(patch, value, DataType::Float);
}

}  // namespace

void unifyTypes(Spelling& spelling, Patch& patch) {
  std::vector<Value**> operands{&spelling.query.value, &spelling.key.value, &spelling.value.value};
  for (Step& step : spelling.steps) {
    if (step.term != nullptr) operands.push_back(&step.term);
  }
  // Scores that the model takes care to compute in fp32 stay so.
  Values halves;
  if (spelling.query.value->type() == DataType::Float16) {
    for (Value** operand : operands) halves.push_back(exactlyInHalf(*operand, patch));
  }
  const bool fitsHalf = !halves.empty() && std::ranges::count(halves, nullptr) == 0;
  for (size_t i = 0; i < operands.size(); ++i) *operands[i] = fitsHalf ? halves[i] : widened(*operands[i], patch);
  if (spelling.sinks) spelling.sinks = converted(*spelling.sinks, spelling.query.value->type());
}

}  // namespace onnxslim::attention
