#include "fusion/attention/group_query.hpp"
#include "fusion/attention/lowering.hpp"
#include "fusion/attention/mask_levels.hpp"

namespace onnxslim::attention {
namespace {

/// Every sequence is given all the keys, and the model's own mask hides the padding. The operator's own way to pad,
/// with a length for each sequence, cannot express padding on the left.
class GroupQueryLowering final : public Lowering {
 public:
  using Lowering::Lowering;

 protected:
  DeadRows deadRows() const override { return DeadRows::Meaningless; }
  bool takesGroupedHeads(const Value* /*addend*/) const override { return true; }

  Inputs chooseForms(const Operand& key, const Operand& value) override {
    return {make(block_.query, HeadLayout::Merged), make(key, HeadLayout::Merged), make(value, HeadLayout::Merged)};
  }

  Attributes headAttributes(HeadLayout /*result*/) const override {
    return {{"num_heads", block_.heads}, {"kv_num_heads", keyHeads_}};
  }

  std::optional<Verdict> complete(Values& inputs, Attributes& attributes) override {
    if (!takesCache()) return Verdict::decline("GroupQueryAttention needs a cache that nothing else reads");
    if (block_.key[0].map.shape()[3].constant().value_or(1) % 8 != 0)
      return Verdict::decline("GroupQueryAttention needs a head size that 8 divides");
    const Grid grid{block_.queries, block_.keys, context_.prover, context_.patch.model()};
    if (!hidesFuture(block_.spelling.steps, grid)) return Verdict::decline("its mask is not provably causal");
    if (const auto window = windowOf(block_.spelling.steps, grid)) attributes.push_back({"local_window_size", *window});

    inputs.resize(kSinksInput + 1);
    Value*& addend = inputs[inputWith(Op::MsGroupQueryAttention, Role::Addend).value()];
    if (addend != nullptr && isZeroUpToOwnKey(*addend, grid)) addend = nullptr;
    const auto count = context_.builder.plan({{block_.keys}, true, DataType::Int32});
    inputs[kKeyCountInput] = count ? count->build() : nullptr;
    if (count) {
      Value* last = context_.patch.add(Op::Sub, {inputs[kKeyCountInput], context_.patch.scalar(DataType::Int32, 1)});
      inputs[kLastKeysInput] = context_.expand(last, {block_.batch});
    }
    if (inputs[kLastKeysInput] == nullptr) return Verdict::decline("the number of keys cannot be computed before it");
    if (block_.spelling.sinks) inputs[kSinksInput] = context_.patch.constant(*block_.spelling.sinks, "sinks");
    return std::nullopt;
  }
};

}  // namespace

Verdict lowerToGroupQueryAttention(const Block& block, const Prover& prover, Patch& patch) {
  return GroupQueryLowering(Op::MsGroupQueryAttention, block, prover, patch).run();
}

}  // namespace onnxslim::attention
