#include "transforms/quantize/assembly.hpp"

#include <algorithm>
#include <unordered_map>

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

Transform assembly(const std::vector<Weight>& weights, const Plan& plan, bool hasFixedOpset, const IdMap* toClone) {
  std::unordered_map<uint32_t, const Choice*> choices;
  int opset = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!plan[i]) continue;
    const uint32_t id = weights[i].constant->id;
    choices[toClone != nullptr ? toClone->values[id] : id] = &*plan[i];
    opset = std::max(opset, opsetFor(weights[i], plan[i]->form));
  }
  const auto carry = [=](Model& model) {
    const TransformResult remarks{.notes = raiseForForms(model, opset, hasFixedOpset)};
    for (const Weight& weight : listWeights(model, {}).weights) {  // raising the opset may have replaced readers
      const auto chosen = choices.find(weight.constant->id);
      if (chosen == choices.end()) continue;
      const auto& [form, rounded] = *chosen->second;
      (form.carrier == Carrier::Blocks ? carryInBlockOperators : carryInStandardOperators)(model, weight, form,
                                                                                           rounded);
    }
    eraseDead(model);
    return remarks;
  };
  return {"assemble", carry, {.facts = true}, true};
}

}  // namespace onnxslim::quantize
