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
    Inputs merged{make(block_.query, Form::Merged), make(key, Form::Merged), make(value, Form::Merged)};
    // ONNX Runtime 1.24 gets grouped heads in the merged form wrong in fp16.
    const bool isMisread = context_.type == DataType::Float16 && keyHeads_ != block_.heads;
    if (isMisread || (merged.value.value != nullptr && !canStateWidth(*merged.value.value))) merged.value = {};
    const Inputs split{make(block_.query, Form::Split), make(key, Form::Split), make(value, Form::Split)};
    return split.cost() + kCostOfMergingResult <= merged.cost() ? split : merged;
  }

  Attributes headAttributes(Form result) const override {
    if (result == Form::Split) return {};
    return {{"q_num_heads", block_.heads}, {"kv_num_heads", keyHeads_}};
  }

  std::optional<Verdict> complete(Values& /*inputs*/, Attributes& /*attributes*/) override {
    if (context_.type != DataType::Float16 || valueSize().constant().value_or(4) % 8 != 4) return std::nullopt;
    return Verdict::decline("on Arm, ONNX Runtime gets fp16 wrong if the head size of V is an odd multiple of 4");
  }
};

}  // namespace

Verdict lowerToStandardAttention(const Block& block, const Prover& prover, Patch& patch) {
  return StandardLowering(Op::Attention, block, prover, patch).run();
}

}  // namespace onnxslim::attention
