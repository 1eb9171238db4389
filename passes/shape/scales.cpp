#include <algorithm>
#include <cmath>

#include "infer/axis_map.hpp"
#include "infer/operands.hpp"
#include "infer/parts.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/pattern.hpp"
#include "shape/shape.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {
namespace {

constexpr int kDeepest = 8;

/// Half precision has no range to spare, and an extreme factor is a mask's fill or a guard against overflow.
std::optional<Scaled> movableScale(const Node& node) {
  constexpr double kLargest = 1e6;
  const auto scaled = asScaled(node);
  if (!scaled || (scaled->value->type() != DataType::Float && scaled->value->type() != DataType::Double))
    return std::nullopt;
  return std::abs(scaled->factor) <= kLargest && std::abs(scaled->factor) >= 1 / kLargest ? scaled : std::nullopt;
}

Values with(Values inputs, size_t index, Value* value) {
  inputs[index] = value;
  return inputs;
}

/// Runtimes recognize a spelled-out Gelu or hard-swish, and would run one that has lost its half or its sixth more
/// slowly.
bool endsActivation(Value* product) {
  static const Pattern kGelu = Add((Erf | Tanh)(anything()), about(1));
  static const Pattern kHardSwish = Clip(Add(anything(), about(3)), anyOthers());
  static const Pattern kProduct = multiplied({anyOf({kGelu, kHardSwish}), anyOthers()});
  return kProduct.match(product).has_value();
}

/// Computes a multiple of a value with no more nodes than the value has.
class Absorber {
 public:
  /// With `columns`, only those of the last axis are multiplied.
  Absorber(Patch& patch, double factor, std::optional<Part> columns = {})
      : patch_(patch), factor_(factor), columns_(columns) {}

  /// `reader` is about to go. Null if that cannot be done.
  Value* multiple(Value* value, const Node& reader, int depth = 0) {
    if (value->constant) return multipleOfWeight(*value, reader);
    const Node* node = value->producer;
    const bool isPrivate = value->uses().size() == 1 && node != nullptr && node->graph == reader.graph;
    return isPrivate && depth < kDeepest ? throughProducer(*value, *node, depth + 1) : nullptr;
  }

 private:
  Value* multipleOfWeight(const Value& weight, const Node& reader) {
    if (!mayCopyWeight(weight, reader) || std::ranges::count(reader.inputs(), &weight) != 1 ||
        weight.constant->count() == 0)
      return nullptr;
    ChannelFactors channels{{factor_}};
    if (columns_) {
      const Dim& width = columns_->whole->shape()->back();
      if (weight.constant->rank() == 0 || width != weight.constant->dims().back()) return nullptr;
      channels.factors.assign(static_cast<size_t>(width.offset()), 1);
      std::fill_n(channels.factors.begin() + columns_->start, columns_->length, factor_);
    }
    const auto result = scaled(*weight.constant, std::move(channels));
    return result ? patch_.constant(*result, weight.name) : nullptr;
  }

  Value* throughProducer(const Value& value, const Node& node, int depth) {
    if (node.op == Op::Split && !columns_) return throughSplit(value, node, depth);
    if (node.usesExtraOutputs() || node.output() != &value) return nullptr;
    if (node.op == Op::Add || node.op == Op::Sub) return scaleAll(node, {0, 1}, depth);
    if (node.op == Op::MatMul && columns_) return node.input(1)->fact.hasRank(2) ? scaleAll(node, {1}, depth) : nullptr;
    if (columns_) return nullptr;
    if (const auto inner = movableScale(node)) {
      return patch_.add(Op::Mul, {inner->value, patch_.scalar(value.type(), inner->factor * factor_)});
    }
    if (node.op == Op::MatMul || (node.op == Op::Mul && !asScaled(node))) {
      Value* result = scaleAll(node, {1}, depth);
      return result != nullptr ? result : scaleAll(node, {0}, depth);
    }
    if (node.op == Op::Conv || node.op == Op::Gemm || node.op == Op::LayerNormalization ||
        node.op == Op::RMSNormalization) {
      return scaleAll(node, {1, 2}, depth);
    }
    const bool commutesWithIt =
        (onlyLaysOut(node.op) || node.op == Op::Gather || node.op == Op::Slice) || (node.op == Op::Relu && factor_ > 0);
    return commutesWithIt ? scaleAll(node, {0}, depth) : nullptr;
  }

  /// A part of a packed projection takes its factor into its own columns of the weight.
  Value* throughSplit(const Value& value, const Node& split, int depth) {
    const auto part = partOf(value, patch_.prover());
    if (!part || part->axis + 1 != part->whole->shape()->size()) return nullptr;
    Value* whole = Absorber(patch_, factor_, part).multiple(part->whole, split, depth);
    if (whole == nullptr) return nullptr;
    const Node& twin = patch_.addLike(split, with(split.inputs(), 0, whole));
    Value* result = nullptr;
    for (size_t i = 0; i < split.outputs.size(); ++i) {
      if (split.outputs[i] == &value) {
        result = twin.output(i);
      } else if (split.outputs[i] != nullptr) {
        patch_.replace(split.outputs[i], twin.output(i));
      }
    }
    return result;
  }

  Value* scaleAll(const Node& node, std::vector<size_t> indices, int depth) {
    std::erase_if(indices, [&](size_t index) { return node.input(index) == nullptr; });
    // Weights last: scaling one reads it whole.
    std::ranges::stable_partition(indices, [&](size_t index) { return !node.input(index)->constant; });
    Values inputs = node.inputs();
    for (const size_t index : indices) {
      inputs[index] = multiple(inputs[index], node, depth);
      if (inputs[index] == nullptr) return nullptr;
    }
    return patch_.addLike(node, inputs).output();
  }

  Patch& patch_;
  double factor_;
  std::optional<Part> columns_;
};

bool isStep(const Node& node) {
  constexpr std::array kSteps{Op::Floor, Op::Ceil, Op::Round, Op::Sign, Op::Mod, Op::Range, Op::Resize, Op::Upsample};
  return std::ranges::count(kSteps, node.op) > 0 || isQuantize(node.op) ||
         (isElementwise(node.op) && !isFloat(node.output()->type()));
}

/// Whether the last bit of a value can decide something: `floor(x / 3 * 6)` is not always `floor(x * 2)`.
bool feedsStep(const Value& value) {
  // No model can rely on the last bit of what these give.
  constexpr std::array kEnds{
      Op::MatMul,           Op::Gemm,      Op::Einsum, Op::Conv, Op::ConvTranspose, Op::Softmax, Op::LayerNormalization,
      Op::RMSNormalization, Op::Attention, Op::Shape};
  constexpr size_t kMostValues = 32;
  std::vector<const Value*> reached{&value};
  for (size_t i = 0; i < reached.size() && i < kMostValues; ++i) {
    for (const auto& [reader, index] : reached[i]->uses()) {
      if (isStep(*reader)) return true;
      if (std::ranges::count(kEnds, reader->op) > 0 || reader->domain == kMicrosoft) continue;
      std::ranges::copy_if(reader->outputs, std::back_inserter(reached),
                           [](const Value* output) { return output != nullptr; });
    }
  }
  return false;
}

/// The factor moves down to the next product, and from there up into its other operand.
Verdict absorbBelow(Node& scale, const Scaled& scaled, Patch& patch) {
  Value* old = scale.output();
  Value* unscaled = scaled.value;
  for (int depth = 0; depth < kDeepest && old->uses().size() == 1; ++depth) {
    const auto [reader, index] = old->uses().front();
    if (reader->graph != scale.graph) break;
    const bool isProduct =
        reader->op == Op::MatMul || ((reader->op == Op::Gemm || reader->op == Op::Conv) && index == 0);
    if (!isProduct && !(onlyLaysOut(reader->op) && index == 0)) break;
    Values inputs = with(reader->inputs(), index, unscaled);
    if (isProduct) {
      if (feedsStep(*reader->output())) break;
      inputs[1 - index] = Absorber(patch, scaled.factor).multiple(inputs[1 - index], *reader);
      return inputs[1 - index] != nullptr ? replaceIfGains(*reader, patch.addLike(*reader, inputs).output(), patch)
                                          : Verdict::noMatch();
    }
    unscaled = patch.addLike(*reader, inputs).output();
    old = reader->output();
  }
  return Verdict::noMatch();
}

}  // namespace

Rule absorbScales() {
  return inexact({"absorb-scale", {Op::Mul, Op::Div}, [](Node& node, Patch& patch) {
                    const auto scaled = movableScale(node);
                    if (!scaled || endsActivation(node.output()) || feedsStep(*node.output()))
                      return Verdict::noMatch();
                    const Verdict above =
                        replaceIfGains(node, Absorber(patch, scaled->factor).multiple(scaled->value, node), patch);
                    return above.rewrites ? above : absorbBelow(node, *scaled, patch);
                  }});
}

}  // namespace onnxslim
