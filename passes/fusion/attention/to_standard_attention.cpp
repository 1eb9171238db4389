#include <algorithm>

#include "fusion/attention/lowering.hpp"

namespace onnxslim::attention {
namespace {

/// ONNX infers a width of 0 for the standard operator's merged result unless the file states that of V as a number.
/// The writer sees to that, but cannot change an input.
bool canStateWidth(const Value& value) {
  if (value.producer != nullptr || value.graph == nullptr) return value.shape()->back().isConstant();
  const auto place = std::ranges::find(value.graph->inputs, &value) - value.graph->inputs.begin();
  const auto& axes = value.graph->inputPorts.at(static_cast<size_t>(place)).declared.axes;
  return axes && !axes->empty() && axes->back().size >= 0;
}

class StandardLowering final : public Lowering {
 public:
  using Lowering::Lowering;

 protected:
  /// Some releases of ONNX Runtime give zeros, not even weights, for a row that holds only the lowest number.
  DeadRows deadRows() const override { return DeadRows::AvoidLowest; }

  /// ONNX Runtime's kernel rejects grouped heads beside an addend that differs between heads.
  bool takesGroupedHeads(const Value* addend) const override { return addend == nullptr || (*addend->shape())[1] == 1; }

  /// All three must have one form.
  Inputs chooseForms(const Operand& key, const Operand& value) override {
    constexpr size_t kCostOfMergingResult = 2;
    Inputs merged{make(block_.query, HeadLayout::Merged), make(key, HeadLayout::Merged),
                  make(value, HeadLayout::Merged)};
    if (merged.value.value != nullptr && (!canStateWidth(*merged.value.value) || !isLegal(merged))) merged.value = {};
    const Inputs split{make(block_.query, HeadLayout::Split), make(key, HeadLayout::Split),
                       make(value, HeadLayout::Split)};
    return split.cost() + kCostOfMergingResult <= merged.cost() ? split : merged;
  }

  Attributes headAttributes(HeadLayout result) const override {
    if (result == HeadLayout::Split) return {};
    return {{"q_num_heads", block_.heads}, {"kv_num_heads", keyHeads_}};
  }

 private:
  bool isLegal(const Inputs& merged) const {
    Node draft;
    draft.op = Op::Attention;
    draft.type = typeOf(draft.op);
    draft.attributes = headAttributes(HeadLayout::Merged);
    draft.setInputs({merged.query.value, merged.key.value, merged.value.value});
    return !context_.patch.target().objectionTo(draft);
  }
};

}  // namespace

Verdict lowerToStandardAttention(const Block& block, const Prover& prover, Patch& patch) {
  return StandardLowering(Op::Attention, block, prover, patch).run();
}

}  // namespace onnxslim::attention
