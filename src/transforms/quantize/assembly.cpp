#include "transforms/quantize/assembly.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "rewrite/dead_code.hpp"
#include "transforms/opset/opset.hpp"
#include "transforms/quantize/carriers.hpp"
#include "transforms/quantize/int8/convolutions.hpp"
#include "transforms/quantize/int8/products.hpp"
#include "transforms/quantize/undoing.hpp"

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

Transform assembly(Plan plan, const IdMap& toClone) {
  const auto carry = [plan = std::move(plan), &toClone](Model& model) {
    int opset = 0;
    for (const auto& [weight, choice] : plan.choices) opset = std::max(opset, opsetFor(*weight, choice->form));
    const TransformResult remarks{.notes = raiseForForms(model, opset, plan.hasFixedOpset)};
    const auto inClone = [&](const Weight& original) {
      // Raising the opset may have replaced readers, and a segment has only some.
      return weightAt(model.value(toClone.values[original.constant->id]));
    };
    Undoing undoing(model);
    for (const auto& [original, choice] : plan.choices) {
      if (const std::optional<Weight> weight = inClone(*original)) undoing.add(*weight, *original);
    }
    eraseDead(model);
    IntegerProducts products(model, plan.target);
    std::vector<std::pair<Weight, const Choice*>> convolutions;
    for (const auto& [original, choice] : plan.choices) {
      const std::optional<Weight> weight = inClone(*original);
      if (!weight) continue;
      if (choice->form.carrier == Carrier::Blocks) {
        carryInBlockOperators(model, *weight, choice->form, choice->rounded, plan.target);
      } else if (!choice->form.multipliesIntegers()) {
        carryInStandardOperators(model, *weight, *choice);
      } else if (weight->hasReader(Reader::Kind::Convolution)) {
        convolutions.emplace_back(*weight, choice);
      } else {
        products.carry(*weight, *choice);
      }
    }
    ValueRanges ranges;
    for (const auto& [id, range] : plan.ranges) ranges.emplace(toClone.values[id], range);
    carryIntegerConvolutions(model, convolutions, std::move(ranges), plan.target.int8Style);
    eraseDead(model);
    undoing.foldSmoothing();
    return remarks;
  };
  return {"quantize", carry, {.facts = true}, true};
}

}  // namespace onnxslim::quantize
