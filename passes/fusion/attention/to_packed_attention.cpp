#include <algorithm>

#include "fusion/attention/padding_mask.hpp"
#include "fusion/fusion.hpp"
#include "fusion/operands.hpp"
#include "ir/roles.hpp"
#include "rewrite/builders.hpp"
#include "rewrite/layouts.hpp"
#include "tensor/recipes.hpp"
#include "tensor/view.hpp"

// Rules that take the nodes around a com.microsoft MultiHeadAttention into it.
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

/// Some columns of `x * weight + bias`.
struct Projection {
  Node* product;
  std::optional<Tensor> bias;
  Ints columns;
  /// `x` is [length, batch, width].
  bool isLengthFirst;
};

/// The columns that the last axis of a map takes once its heads are merged, if the other two only count rows.
std::optional<Ints> columnsOf(const Layout& layout, bool isLengthFirst, const Prover& prover) {
  const AxisMap whole(prover.resolve(*layout.source->shape()));
  const size_t batchAxis = isLengthFirst ? 1 : 0;
  std::optional<AxisMap> map = layout.map;
  if (const Shape split = map->shape(); split.size() == 4) {
    map = map->transposed({0, 2, 1, 3}).reshaped({split[0], split[2], split[1] * split[3]});
  }
  if (!map || map->axes().size() != 3) return std::nullopt;
  const auto& axes = map->axes();
  if (whole.axes().size() != 3 || axes[0] != whole.axes()[batchAxis] || axes[1] != whole.axes()[1 - batchAxis] ||
      !layout.map.offset().isConstant())
    return std::nullopt;
  View view{layout.map.offset().offset()};
  for (const AxisMap::Factor& factor : axes[2]) {
    if (!factor.size.isConstant() || !factor.stride.isConstant()) return std::nullopt;
    view.dims.push_back(factor.size.offset());
    view.strides.push_back(factor.stride.offset());
  }
  Ints columns = view.indices();
  return prover.atLeast(layout.source->shape()->back(), std::ranges::max(columns) + 1) ? std::optional(columns)
                                                                                       : std::nullopt;
}

std::optional<Projection> projectionOf(Value* input, const Prover& prover) {
  const std::vector<Layout> layouts = layoutsOf(input, prover, Through::Parts);
  if (layouts.empty()) return std::nullopt;
  const auto biased = asBiased(*layouts.back().source);
  Node* product = (biased ? biased->value : layouts.back().source)->producedBy(Op::MatMul);
  if (product == nullptr || !product->input(1)->constant || !product->input(1)->fact.hasRank(2)) return std::nullopt;
  for (const bool isLengthFirst : {false, true}) {
    auto columns = columnsOf(layouts.back(), isLengthFirst, prover);
    if (columns)
      return Projection{product, biased ? std::optional(biased->bias) : std::nullopt, std::move(*columns),
                        isLengthFirst};
  }
  return std::nullopt;
}

Tensor pick(const Tensor& tensor, const Ints& columns) {
  const size_t axis = tensor.rank() - 1;
  Ints dims = tensor.dims();
  dims[axis] = std::ssize(columns);
  const bool isRun =
      std::ranges::adjacent_find(columns, [](int64_t a, int64_t b) { return b != a + 1; }) == columns.end();
  if (isRun && dims == tensor.dims()) return tensor;
  return isRun ? viewed(tensor, View::whole(tensor.dims()).sliced(axis, columns[0], dims[axis]))
               : gathered(tensor, axis, columns, dims);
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

Verdict takeWeights(Node& node, Patch& patch) {
  if (!isUnderstood(node) || !hasNoCache(node) || !patch.target().fuses(node.input(0)->type()))
    return Verdict::noMatch();
  std::vector<Projection> projections;
  for (size_t i = 0; i < 3; ++i) {
    auto projection = projectionOf(node.input(i), patch.prover());
    if (!projection || (i > 0 && (projection->product->input(0) != projections[0].product->input(0) ||
                                  projection->isLengthFirst != projections[0].isLengthFirst)))
      return Verdict::noMatch();
    patch.swallow(projection->product);
    projections.push_back(std::move(*projection));
  }
  if (!hasPackableMask(node, patch.prover()))
    return Verdict::decline("it adds more than a provable padding mask to the scores, which a quantizer would drop");
  for (const Projection& projection : projections) {
    if (!onlyProjects(*projection.product->input(1), patch.prover()))
      return Verdict::decline("a weight is shared, and would be stored twice");
  }
  if (!isPlain(node)) return Verdict::noMatch();  // checked last, so that --explain still gives the reasons above
  const Value& first = *projections[0].product->input(1);
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  Ints widths;
  Ints allColumns;
  for (const auto& [product, bias, columns, isLengthFirst] : projections) {
    widths.push_back(std::ssize(columns));
    weights.push_back(pick(*product->input(1)->constant, columns));
    biases.push_back(bias ? pick(*bias, columns) : filled(first.type(), {widths.back()}, 0));
    if (product->input(1) == &first) allColumns.insert(allColumns.end(), columns.begin(), columns.end());
  }
  const bool isOneWeight = std::ssize(allColumns) == widths[0] + widths[1] + widths[2];
  Attributes attributes = node.attributes;
  if (widths[2] != widths[0]) attributes.push_back({"qkv_hidden_sizes", widths});
  Value* x = projections[0].product->input(0);
  Values inputs{
      projections[0].isLengthFirst ? build::transpose(patch, x, {1, 0, 2}) : x,
      patch.constant(isOneWeight ? pick(*first.constant, allColumns) : concatenated(weights, 1), first.name + "_qkv"),
      patch.constant(concatenated(biases, 0), first.name + "_qkv_bias")};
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

Rule fuseAttentionWeights() { return inexact({"fuse-attention-weights", {Op::MsMultiHeadAttention}, takeWeights}); }
Rule fuseAttentionBias() { return inexact({"fuse-attention-bias", {Op::MsMultiHeadAttention}, takeBias}); }

}  // namespace onnxslim
