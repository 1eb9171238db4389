// Takes a cache and the repeating of shared heads into an attention operator that the model already has.
#include <algorithm>

#include "fusion/fusion.hpp"
#include "infer/operands.hpp"
#include "ir/attention_window.hpp"
#include "ir/roles.hpp"
#include "rewrite/layouts.hpp"

namespace onnxslim {
namespace {

/// The value whose heads the operand repeats, each next to itself. Without one, the operand.
Value* beforeRepeatingHeads(Value* operand, const Prover& prover) {
  for (const Layout& layout : layoutsOf(operand, prover)) {
    if (layout.source->fact.hasRank(4) &&
        layout.map.withoutInnerRepeat(1) == AxisMap(prover.resolve(*layout.source->shape())))
      return layout.source;
  }
  return operand;
}

/// The Concat that appends to a cache, if only one node and the graph's outputs read its result.
Node* appendingToCache(const Value& present, const Node& attention) {
  Node* join = present.producedBy(Op::Concat);
  const auto outputs = std::ranges::count(present.uses(), attention.graph->sink, &Use::node);
  const bool fits = join != nullptr && join->graph == attention.graph && join->inputs().size() == 2 &&
                    axisOf(*join, 0) == 2 && outputs + 1 == std::ssize(present.uses()) &&
                    join->input(1)->fact.hasRank(4);
  return fits ? join : nullptr;
}

Verdict takeIntoStandardAttention(Node& node, Patch& patch) {
  const Prover& prover = patch.prover();
  const auto isSplit = [](const Value* operand) { return operand->fact.hasRank(4); };
  if (node.inputs().size() > 4 || node.usesExtraOutputs() ||
      !std::ranges::all_of(std::span(node.inputs()).first(3), isSplit))
    return Verdict::noMatch();
  Values inputs = node.inputs();
  inputs.resize(6);
  // ONNX Runtime's kernel rejects shared heads beside a mask that differs between heads.
  const Shape* mask = inputs[3] != nullptr ? inputs[3]->shape() : nullptr;
  const bool isAlikeForHeads =
      inputs[3] == nullptr || (mask != nullptr && (mask->size() < 3 || (*mask)[mask->size() - 3] == 1));
  Value* key = beforeRepeatingHeads(inputs[1], prover);
  Value* value = beforeRepeatingHeads(inputs[2], prover);
  if (isAlikeForHeads && prover.equal((*key->shape())[1], (*value->shape())[1])) {
    inputs[1] = key;
    inputs[2] = value;
  }
  const Node* keyJoin = appendingToCache(*inputs[1], node);
  const Node* valueJoin = appendingToCache(*inputs[2], node);
  // With a cache, a causal mask or a window would start at another key.
  const bool takesCache = keyJoin != nullptr && valueJoin != nullptr && keyJoin != valueJoin &&
                          node.intAttribute("is_causal", 0) == 0 && !hasSlidingWindow(node) &&
                          prover.equal((*keyJoin->input(1)->shape())[2], (*valueJoin->input(1)->shape())[2]) &&
                          prover.atLeast((*keyJoin->input(1)->shape())[2], 1);
  if (takesCache)
    inputs = {inputs[0], keyJoin->input(1), valueJoin->input(1), inputs[3], keyJoin->input(0), valueJoin->input(0)};
  if (inputs[1] == node.input(1)) return Verdict::noMatch();
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name.ends_with("num_heads"); });
  const Node& fused = patch.addNode(Op::Attention, inputs, attributes, takesCache ? 3 : 1);
  if (takesCache) {
    patch.replace(keyJoin->output(), fused.output(1));
    patch.replace(valueJoin->output(), fused.output(2));
  }
  return replaceWith(node, fused.output(), patch);
}

Verdict takeCache(Node& node, Patch& patch) {
  if (node.op == Op::Attention) return takeIntoStandardAttention(node, patch);
  const Value* key = inputOf(node, Role::Key);
  const Node* repeat = key != nullptr ? key->producedBy(Op::Gather) : nullptr;
  const Node* join = repeat != nullptr && axisOf(*repeat, 0) == 1 ? repeat->input(0)->producedBy(Op::Concat) : nullptr;
  const bool copiesCache = join != nullptr && axisOf(*join, 0) == 2;
  return copiesCache && !patch.allows(Op::Attention) ? Verdict::lacks(Op::Attention) : Verdict::noMatch();
}

}  // namespace

Rule fuseAttentionCache() { return {"fuse-attention-cache", {Op::Attention, Op::MsMultiHeadAttention}, takeCache}; }

}  // namespace onnxslim
