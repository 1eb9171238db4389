#include <algorithm>

#include "fusion/attention/padding_mask.hpp"
#include "fusion/attention/projections.hpp"
#include "fusion/fusion.hpp"
#include "fusion/operands.hpp"
#include "infer/parts.hpp"
#include "ir/build.hpp"
#include "ir/roles.hpp"
#include "tensor/recipes.hpp"

// Rules that take the nodes around one of com.microsoft's attention operators into it.
namespace onnxslim {
namespace {

size_t placeOf(Role role) { return inputWith(Op::MsMultiHeadAttention, role).value(); }

/// No schema has checked the node, and the model may have come with it.
bool isUnderstood(const Node& node) {
  const auto isTensor = [&](size_t i) { return node.input(i) != nullptr && node.input(i)->shape() != nullptr; };
  const auto isKnown = [](const Attribute& attribute) {
    return attribute.name == "num_heads" || attribute.name == "scale";
  };
  return isTensor(0) && isTensor(1) && isTensor(2) && node.input(0)->fact.hasRank(3) &&
         inputOf(node, Role::PaddingMask) == nullptr && node.inputs().size() <= placeOf(Role::PastLength) &&
         node.output() != nullptr && node.intAttribute("num_heads", 0) > 0 &&
         std::ranges::all_of(node.attributes, isKnown);
}

bool isPlain(const Node& node) { return isUnderstood(node) && inputOf(node, Role::Bias) == nullptr; }

bool hasNoCache(const Node& node) { return node.inputs().size() <= placeOf(Role::PastKey) && node.outputs.size() == 1; }

/// ONNX Runtime's quantize_dynamic drops the attention bias of the packed operator, and keeps its mask_index.
bool hasPackableMask(const Node& node, const Prover& prover) {
  return inputOf(node, Role::Addend) == nullptr || attention::asPaddingMask(inputOf(node, Role::Addend), prover);
}

/// Layers that share a weight each pack it, and the packed copies are tied again. Any other reader would keep the old
/// one.
bool onlyProjects(const Value& weight, const Prover& prover) {
  const auto reachesAttention = [&](const Use& use) {
    const Node* node = use.node;
    for (int step = 0; step < 3 && node != nullptr && node->op != Op::Return; ++step) {
      if (node->op == Op::MsMultiHeadAttention)
        return isPlain(*node) && hasNoCache(*node) && hasPackableMask(*node, prover);
      node = node->output() != nullptr ? node->output()->onlyUser() : nullptr;
    }
    return false;
  };
  return weight.uses().size() == 1 || weight.constant->byteSize() <= kGrowthAllowance ||
         std::ranges::all_of(weight.uses(), reachesAttention);
}

/// This operator takes the product's result, and not its weight.
Verdict takePackedProduct(Node& node, Patch& patch) {
  const auto packed = node.output() != nullptr ? attention::packedProjectionsOf(node, patch.prover()) : std::nullopt;
  if (!packed || packed->isLengthFirst) return Verdict::noMatch();
  for (const Node* product : packed->products) {
    if (!mayCopyWeight(*product->input(1), *product))
      return Verdict::decline("a weight is shared, and would be stored twice");
  }
  const std::string name = packed->products[0]->input(1)->name + "_qkv";
  Values inputs = node.inputs();
  inputs[0] = patch.add(Op::MatMul, {packed->x, patch.constant(packed->weight, name)});
  if (packed->hasBias) inputs[0] = patch.add(Op::Add, {inputs[0], patch.constant(packed->bias, name + "_bias")});
  inputs[1] = inputs[2] = nullptr;
  patch.replace(node, patch.addLike(node, inputs));
  patch.swallow(packed->products);
  return Verdict::rewrite();
}

Verdict takeWeights(Node& node, Patch& patch) {
  if (node.op == Op::MsGroupQueryAttention)
    return patch.allows(node.op) ? takePackedProduct(node, patch) : Verdict::noMatch();
  if (!isUnderstood(node) || !hasNoCache(node) || !patch.target().fuses(node.input(0)->type()))
    return Verdict::noMatch();
  const auto packed = attention::packedProjectionsOf(node, patch.prover());
  if (!packed) return Verdict::noMatch();
  patch.swallow(packed->products);
  if (!hasPackableMask(node, patch.prover()))
    return Verdict::decline("it adds more than a provable padding mask to the scores, which a quantizer would drop");
  for (const Node* product : packed->products) {
    if (!onlyProjects(*product->input(1), patch.prover()))
      return Verdict::decline("a weight is shared, and would be stored twice");
  }
  if (!isPlain(node)) return Verdict::noMatch();  // checked last, so that --explain still gives the reasons above
  Attributes attributes = node.attributes;
  if (packed->widths[2] != packed->widths[0]) attributes.push_back({"qkv_hidden_sizes", packed->widths});
  const std::string name = packed->products[0]->input(1)->name + "_qkv";
  Values inputs{packed->isLengthFirst ? build::transpose(patch, packed->x, {1, 0, 2}) : packed->x,
                patch.constant(packed->weight, name), patch.constant(packed->bias, name + "_bias")};
  if (Value* addend = inputOf(node, Role::Addend)) {
    const attention::PaddingMask mask = *attention::asPaddingMask(addend, patch.prover());
    inputs.push_back(attention::maskIndexOf(mask, inputs[0], patch));
    if (inputs.back() == nullptr) return Verdict::decline("the size of its mask cannot be computed");
    attributes.push_back({"mask_filter_value", static_cast<float>(mask.fill)});
  }
  return replaceWith(node, patch.add(Op::MsAttention, inputs, attributes), patch);
}

/// Q, K and V are, in this order, the outputs of one Split of a biased value.
Value* takeJointBias(const Node& node, Values& inputs, Patch& patch) {
  const Node* split = inputs[0]->producedBy(Op::Split);
  const auto part = split != nullptr ? partOf(*inputs[0], patch.prover()) : std::nullopt;
  const auto biased =
      part && part->axis == 2 && part->whole->uses().size() == 1 ? asBiased(*part->whole) : std::nullopt;
  const auto isPrivate = [](const Value* output) { return output->uses().size() == 1; };
  if (!biased || split->graph != node.graph || !std::ranges::equal(split->outputs, std::span(inputs).first(3)) ||
      !std::ranges::all_of(split->outputs, isPrivate)) {
    return nullptr;
  }
  Values splitInputs = split->inputs();
  splitInputs[0] = biased->value;
  std::ranges::copy(patch.addLike(*split, splitInputs).outputs, inputs.begin());
  return patch.constant(biased->bias, biased->name);
}

Value* takeSeparateBiases(Values& inputs, Patch& patch) {
  std::vector<Tensor> biases;
  std::string name;
  for (Value*& input : std::span(inputs).first(3)) {
    const Shape& shape = *input->shape();
    const auto width = (shape.size() == 4 ? shape[1] * shape[3] : shape.back()).constant();
    if (!width || (shape.size() != 3 && shape.size() != 4)) return nullptr;
    const auto biased = shape.size() == 3 && input->uses().size() == 1 ? asBiased(*input) : std::nullopt;
    biases.push_back(biased ? biased->bias : filled(input->type(), {*width}, 0));
    if (!biased) continue;
    input = biased->value;
    name = biased->name;
  }
  return patch.constant(concatenated(biases, 0), name + "_qkv");
}

Verdict takeBias(Node& node, Patch& patch) {
  if (!isPlain(node) || !patch.target().fuses(node.input(0)->type()) || node.input(1)->shape()->empty() ||
      node.input(2)->shape()->empty())
    return Verdict::noMatch();
  Values inputs = node.inputs();
  Value* bias = takeJointBias(node, inputs, patch);
  if (bias == nullptr) bias = takeSeparateBiases(inputs, patch);
  if (bias == nullptr || inputs == node.inputs()) return Verdict::noMatch();
  inputs.resize(std::max(inputs.size(), placeOf(Role::Bias) + 1));
  inputs[placeOf(Role::Bias)] = bias;
  patch.replace(node, patch.addLike(node, inputs));
  return Verdict::rewrite();
}

}  // namespace

Rule fuseAttentionWeights() {
  return inexact({"fuse-attention-weights", {Op::MsMultiHeadAttention, Op::MsGroupQueryAttention}, takeWeights});
}
Rule fuseAttentionBias() { return inexact({"fuse-attention-bias", {Op::MsMultiHeadAttention}, takeBias}); }

}  // namespace onnxslim
