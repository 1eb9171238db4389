#include "transforms/quantize/assembly.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "rewrite/dead_code.hpp"
#include "transforms/opset/opset.hpp"
#include "transforms/quantize/carriers.hpp"

namespace onnxslim::quantize {
namespace {

/// The opset is planned before the rules run, but they may bring up weights that need more.
Notes raiseForForms(Model& model, int opset, bool hasFixedOpset) {
  const int from = model.opset();
  if (opset <= from) return {};
  const std::string need = "its quantized weights need opset " + std::to_string(opset);
  if (hasFixedOpset) throw Error(need + ", and --opset asks for " + std::to_string(from));
  if (const auto obstacle = applyTransform(raiseOpset(opset), model).obstacle)
    throw Error(need + ", which it cannot be raised to: " + *obstacle);
  completeFacts(model);
  return {"Raised the opset from " + std::to_string(from) + " to " + std::to_string(opset) +
          " for the quantized weights."};
}

}  // namespace

Transform assembly(Plan plan, bool hasFixedOpset, const IdMap& toClone) {
  const auto carry = [plan = std::move(plan), hasFixedOpset, &toClone](Model& model) {
    int opset = 0;
    for (const auto& [weight, choice] : plan) opset = std::max(opset, opsetFor(*weight, choice->form));
    const TransformResult remarks{.notes = raiseForForms(model, opset, hasFixedOpset)};
    for (const auto& [original, choice] : plan) {
      const auto& [form, rounded] = *choice;
      // Raising the opset may have replaced readers, and a segment has only some.
      if (const std::optional<Weight> weight = weightAt(model.value(toClone.values[original->constant->id])))
        (form.carrier == Carrier::Blocks ? carryInBlockOperators : carryInStandardOperators)(model, *weight, form,
                                                                                             rounded);
    }
    eraseDead(model);
    return remarks;
  };
  return {"quantize", carry, {.facts = true}, true};
}

}  // namespace onnxslim::quantize
