#include "fusion/attention/lowering.hpp"

namespace onnxslim::attention {
namespace {

class MultiHeadLowering final : public Lowering {
 public:
  using Lowering::Lowering;

 protected:
  DeadRows deadRows() const override { return DeadRows::AsTheyAre; }
  bool takesGroupedHeads(const Value* /*addend*/) const override { return false; }

  /// Q is always merged. K and V may be split if they have one head size and no cache.
  Inputs chooseForms(const Operand& key, const Operand& value) override {
    const Inputs merged{make(block_.query, HeadLayout::Merged), make(key, HeadLayout::Merged),
                        make(value, HeadLayout::Merged)};
    const Inputs split{merged.query, make(key, HeadLayout::Split), make(value, HeadLayout::Split)};
    return hasOneHeadSize() && !takesCache() && split.cost() <= merged.cost() ? split : merged;
  }

  Attributes headAttributes(HeadLayout /*result*/) const override { return {{"num_heads", block_.heads}}; }
};

}  // namespace

Verdict lowerToMultiHeadAttention(const Block& block, const Prover& prover, Patch& patch) {
  return MultiHeadLowering(Op::MsMultiHeadAttention, block, prover, patch).run();
}

}  // namespace onnxslim::attention
