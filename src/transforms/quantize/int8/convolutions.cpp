#include "transforms/quantize/int8/convolutions.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/spill.hpp"
#include "transforms/quantize/int8/pairs.hpp"
#include "transforms/quantize/int8/regions.hpp"

namespace onnxslim::quantize {
namespace {

using Gradings = std::unordered_map<const Value*, Grading>;

void smoothInputs(Model& model, const std::vector<std::pair<Weight, const Choice*>>& convolutions,
                  ValueRanges& ranges) {
  std::unordered_map<const Value*, Value*> smoothed;
  for (const auto& [weight, choice] : convolutions) {
    if (choice->input == nullptr) continue;
    Node& node = *weight.readers.front().node;
    Value& input = *node.input(0);
    Value*& shared = smoothed[&input];
    if (shared == nullptr) {
      Value& factors = model.newConstant(choice->input->smoothing.value(), input.name + "_smoothing");
      shared = NodeBuilder::after(model, input).add(Op::Mul, {&input, &factors}, {}, input.name + "_smoothed");
      ranges[shared->id] = choice->input->range;
    }
    node.setInput(0, shared);
  }
}

/// A hard-swish gives 0 for all below -3, so those numbers need no codes.
Range rangeThatMatters(const Value& value, Range range) {
  const auto isGate = [&](const Node* node) {
    return node != nullptr && node->op == Op::HardSigmoid && node->input(0) == &value &&
           node->floatAttribute("alpha", 0.2F) * 3 >= node->floatAttribute("beta", 0.5F) - 1e-4F &&
           node->floatAttribute("alpha", 0.2F) > 0;
  };
  const auto isInHardSwish = [&](const Use& use) {
    const Node* node = use.node;
    return node->op == Op::HardSwish || isGate(node) ||
           (node->op == Op::Mul && isGate(node->input(1 - use.index)->producer));
  };
  constexpr float kStepsOfMargin = 2.0F / 255;
  if (std::ranges::all_of(value.uses(), isInHardSwish))
    range.lowest = std::max(range.lowest, -3 - (range.highest + 3) * kStepsOfMargin);
  return range;
}

Gradings gradingsOf(const IntegerRegions& regions, const ValueRanges& ranges, Int8Style style) {
  Gradings gradings;
  for (const Value* value : regions.values) {
    // A MaxPool only picks codes if both its sides have the same.
    const Node* pool = value->producedBy(Op::MaxPool);
    gradings[value] = regions.nodes.contains(pool) ? gradings.at(pool->input(0))
                                                   : Grading::of(rangeThatMatters(*value, ranges.at(value->id)), style);
  }
  return gradings;
}

void roundValue(Model& model, Value& value, const Grading& grading, const IntegerRegions& regions, Int8Style style) {
  const bool isInteger = style == Int8Style::Groups && regions.gives(value);
  std::vector<Use> readers = value.uses();
  std::erase_if(readers, [&](const Use& use) { return !isInteger && !regions.nodes.contains(use.node); });
  // Codes that start at 0 do a Relu's work.
  const bool dropsRelu = isInteger && value.producedBy(Op::Relu) != nullptr && grading.zeroPoint == 0;
  NodeBuilder builder = NodeBuilder::after(model, value);
  Value* rounded = addPair(builder, dropsRelu ? value.producer->input(0) : &value, grading);
  rounded->producer->input(0)->name = value.name + "_codes";
  rounded->name = value.name + "_rounded";
  for (const Use& use : readers) use.node->setInput(use.index, rounded);
}

/// `input` is absent if the bias stays float.
void giveCodes(Model& model, const Weight& weight, const Rounded& rounded, const std::optional<Grading>& input) {
  Node& node = *weight.readers.front().node;
  const std::string& name = weight.constant->name;
  NodeBuilder builder = NodeBuilder::beside(model, node, name);
  const auto floats = [&](const std::vector<double>& numbers) {
    return builder.constant(Tensor::ofNumbers(DataType::Float, {weight.channels()}, numbers), name + "_scales");
  };
  IntegerFilters filters{rounded.codes, rounded.scales.numbers()};
  if (input && node.input(2) != nullptr) {
    filters = withIntegerBias(rounded, node.input(2)->constant->numbers(), input->scale);
    std::vector<double> biasScales = filters.scales;
    for (double& scale : biasScales) scale *= input->scale;
    Value* bias =
        builder.constant(Tensor::ofIntegers(DataType::Int32, {weight.channels()}, filters.bias), name + "_bias");
    node.setInput(2, builder.add(Op::DequantizeLinear, {bias, floats(biasScales)}, {{"axis", int64_t{0}}}));
  }
  Value& codes = model.newConstant(filters.codes.reshaped(weight.constant->constant->dims()), name + "_codes");
  node.setInput(1, addDequantized(builder, &codes, floats(filters.scales), 0));
}

}  // namespace

IntegerFilters withIntegerBias(const Rounded& rounded, const std::vector<double>& bias, float inputScale) {
  constexpr double kLargestBias = 0x1p30 - 0x1p10;  // the products may add almost as much
  IntegerFilters filters{rounded.codes, rounded.scales.numbers()};
  const int64_t depth = rounded.codes.dims()[1];
  Bytes bytes = rounded.codes.bytes();
  const std::span codes(reinterpret_cast<int8_t*>(bytes.data()), bytes.size());
  for (size_t filter = 0; filter < bias.size(); ++filter) {
    double& scale = filters.scales[filter];
    const std::span own = codes.subspan(filter * depth, depth);
    const double leastScale = static_cast<float>(std::abs(bias[filter]) / inputScale / kLargestBias);
    const bool isSilent = std::ranges::count(own, 0) == depth;
    if (leastScale > scale || (isSilent && std::isnormal(static_cast<float>(leastScale * inputScale)))) {
      for (int8_t& code : own) code = static_cast<int8_t>(std::lround(code * scale / leastScale));
      scale = leastScale;
    }
    filters.bias.push_back(std::llround(bias[filter] / (scale * inputScale)));
  }
  filters.codes = spilled({DataType::Int8, rounded.codes.dims(), ownBytes(std::move(bytes))});
  return filters;
}

void carryIntegerConvolutions(Model& model, const std::vector<std::pair<Weight, const Choice*>>& convolutions,
                              ValueRanges ranges, Int8Style style) {
  if (convolutions.empty()) return;
  smoothInputs(model, convolutions, ranges);
  std::unordered_set<const Node*> nodes;
  for (const auto& [weight, choice] : convolutions) nodes.insert(weight.readers.front().node);
  const IntegerRegions regions =
      regionsAround(model, nodes, style, [&](const Value& value) { return ranges.contains(value.id); });
  const Gradings gradings = gradingsOf(regions, ranges, style);
  for (const auto& [weight, choice] : convolutions) {
    const Node* node = weight.readers.front().node;
    const bool needsIntegerBias = style == Int8Style::Groups && regions.nodes.contains(node);
    giveCodes(model, weight, choice->rounded,
              needsIntegerBias ? std::optional(gradings.at(node->input(0))) : std::nullopt);
  }
  for (Value* value : regions.values) roundValue(model, *value, gradings.at(value), regions, style);
}

}  // namespace onnxslim::quantize
