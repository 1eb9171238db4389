#include "transforms/quantize/assembly.hpp"

#include <algorithm>
#include <unordered_map>

#include "infer/inference.hpp"
#include "proto/export.hpp"
#include "rewrite/dead_code.hpp"
#include "transforms/opset/opset.hpp"
#include "transforms/quantize/carriers.hpp"

namespace onnxslim::quantize {
namespace {

Notes raiseForForms(Model& model, int opset, const Options& options) {
  const int from = model.opset();
  if (opset <= from) return {};
  const std::string need = "its quantized weights need opset " + std::to_string(opset);
  if (options.opset) throw Error(need + ", and --opset asks for " + std::to_string(*options.opset));
  if (const auto obstacle = applyTransform(raiseOpset(opset), model).obstacle)
    throw Error(need + ", which it cannot be raised to: " + *obstacle);
  completeFacts(model);
  return {"Raised the opset from " + std::to_string(from) + " to " + std::to_string(opset) +
          " for the quantized weights."};
}

}  // namespace

Assembled assemble(Model& model, const std::vector<Weight>& weights, const Plan& plan, const Options& options,
                   const Safeguard& safeguard) {
  const ModelClone clone = model.clone();
  std::unordered_map<uint32_t, const Choice*> choices;
  int opset = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!plan[i]) continue;
    choices[clone.toClone.values[weights[i].constant->id]] = &*plan[i];
    opset = std::max(opset, opsetFor(weights[i], plan[i]->form));
  }
  const auto carry = [&](Model& copy) {
    const TransformResult remarks{.notes = raiseForForms(copy, opset, options)};
    for (const Weight& weight : listWeights(copy, {}).weights) {  // raising the opset may have replaced readers
      const auto chosen = choices.find(weight.constant->id);
      if (chosen == choices.end()) continue;
      const auto& [form, rounded] = *chosen->second;
      (form.carrier == Carrier::Blocks ? carryInBlockOperators : carryInStandardOperators)(copy, weight, form, rounded);
    }
    eraseDead(copy);
    return remarks;
  };
  const Transform respell = safeguard(*clone.model);
  TransformResult remarks = applyTransform({"quantize", carry}, *clone.model);
  std::ranges::copy(applyTransform(respell, *clone.model).notes, std::back_inserter(remarks.notes));
  return {exportModel(*clone.model, options.inferShapes), std::move(remarks)};
}

}  // namespace onnxslim::quantize
