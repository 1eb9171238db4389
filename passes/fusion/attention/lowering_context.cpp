#include "fusion/attention/lowering_context.hpp"

#include <algorithm>

namespace onnxslim::attention {
namespace {

bool readsSize(const Use& use) { return use.node->op == Op::Shape; }

}  // namespace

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

bool rereadSizes(const Value& value, const Values& sources, Patch& patch) {
  if (std::ranges::none_of(value.uses(), readsSize)) return true;
  ShapeBuilder builder(patch, patch.prover());
  for (Value* source : sources) builder.offer(source);
  for (const Use& use : value.uses()) {
    if (!readsSize(use)) continue;
    const auto request = use.node->graph == value.graph ? builder.requestFor(*use.node->output()) : std::nullopt;
    const auto plan = request ? builder.plan(*request) : std::nullopt;
    if (!plan) return false;
    patch.replace(use.node->output(), plan->build());
  }
  return true;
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
