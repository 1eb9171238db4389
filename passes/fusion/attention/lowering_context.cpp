#include "fusion/attention/lowering_context.hpp"

namespace onnxslim::attention {

Values sizeSourcesOf(const Operand& operand) {
  Value* value = operand.back().source;
  for (const Op op : {Op::Split, Op::Add, Op::MatMul}) {
    const Node* node = value->producedBy(op);
    if (node != nullptr) value = node->input(node->input(0)->constant && op == Op::Add ? 1 : 0);
  }
  // A cache that is joined here may become an output of the fused operator.
  const Node* join = value->producedBy(Op::Concat);
  return join != nullptr && value->fact.hasRank(4) ? join->inputs() : Values{value};
}

LoweringContext::LoweringContext(const Block& block, const Prover& prover, Patch& patch)
    : block(block),
      prover(prover),
      patch(patch),
      type(block.spelling.query.value->type()),
      builder(patch, prover),
      relayout(patch, prover, [this](const Shape& elements) { return builder.list(elements); }) {
  for (const Step& step : block.spelling.steps) {
    builder.offer(step.term);
    builder.offer(step.condition);
  }
  for (const Operand* operand : {&block.query, &block.key}) {
    for (Value* source : sizeSourcesOf(*operand)) builder.offer(source);
  }
}

Value* LoweringContext::expand(Value* x, const Shape& target) {
  Value* dims = x != nullptr ? builder.list(target) : nullptr;
  return dims != nullptr ? patch.add(Op::Expand, {x, dims}) : nullptr;
}

}  // namespace onnxslim::attention
