#include "fusion/attention/lowering.hpp"

#include <algorithm>
#include <cmath>

#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "ir/roles.hpp"
#include "rewrite/size_reads.hpp"

namespace onnxslim::attention {
namespace {

Verdict noDims() { return Verdict::decline("a dim that the fused operator needs cannot be computed before it"); }

}  // namespace

Verdict Lowering::run() {
  const auto bias = biasOf(context_, deadRows());
  if (!bias) return noDims();
  chooseInputs(bias->addend);
  if (inputs_.query.value == nullptr || inputs_.key.value == nullptr || inputs_.value.value == nullptr) return noDims();
  std::optional<Attributes> attributes = scaleAttributes();
  if (!attributes) return Verdict::decline("its scale is not a positive float");
  std::ranges::move(headAttributes(givesMerged() ? HeadLayout::Merged : HeadLayout::Split),
                    std::back_inserter(*attributes));
  Values inputs = operands(bias->addend);
  if (const auto objection = complete(inputs, *attributes)) return *objection;

  const Node& fused = patch_.addNode(op_, inputs, *attributes, takesCache() ? 3 : 1);
  fused.output()->fact.shape = givesMerged() ? Shape{block_.batch, block_.queries, valueSize() * block_.heads}
                                             : Shape{block_.batch, block_.heads, block_.queries, valueSize()};
  Value* result = guarded(fused.output(), *bias);
  const DataType type = block_.spelling.context->type();
  Value* context = asContext(type == context_.type ? result : build::cast(patch_, result, type));
  if (context == nullptr) return noDims();
  patch_.replace(block_.spelling.context, context);
  if (takesCache()) {
    patch_.replace(keyCache_->present, fused.output(1));
    patch_.replace(valueCache_->present, fused.output(2));
  }
  patch_.swallow(block_.spelling.nodes);
  return Verdict::rewrite();
}

Input Lowering::make(const Operand& operand, HeadLayout form) {
  Input best;
  for (const Layout& layout : operand) {
    const Shape shape = layout.map.shape();
    const auto map = form == HeadLayout::Split
                         ? layout.map
                         : layout.map.transposed({0, 2, 1, 3}).reshaped({shape[0], shape[2], shape[1] * shape[3]});
    const size_t before = patch_.nodes().size();
    Value* value = map ? context_.relayout.arrange(layout.source, *map) : nullptr;
    const size_t cost = patch_.nodes().size() - before + operand.back().steps - layout.steps;
    if (value != nullptr && cost <= best.cost) best = {value, layout.factor, cost};
  }
  best.value = withWholeBatch(best.value);
  return best;
}

Value* Lowering::withWholeBatch(Value* x) {
  for (const Dim& batch : operandsOf(block_.batch, Atom::Kind::Broadcast)) {
    if (x == nullptr || prover_.broadcastsInto(std::span(&batch, 1), std::span(*x->shape()).first(1))) continue;
    Shape target(x->shape()->size(), 1);
    target[0] = batch;
    x = context_.expand(x, target);
  }
  return x;
}

std::optional<Cache> Lowering::cacheOf(const Operand& operand) const {
  for (const Layout& layout : operand) {
    Value* present = layout.source;
    const Node* join = present->producedBy(Op::Concat);
    if (join == nullptr || join->inputs().size() != 2 || !layout.isPrivate ||
        join->graph != block_.spelling.context->graph || !present->fact.hasRank(4) || axisOf(*join, 0) != 2 ||
        layout.map != AxisMap(prover_.resolve(*present->shape()))) {
      continue;
    }
    const auto outputs = std::ranges::count(present->uses(), join->graph->sink, &Use::node);
    const auto sizes = std::ranges::count_if(present->uses(), readsOnlySizes);
    const bool fits = outputs > 0 && outputs + sizes + 1 == std::ssize(present->uses()) &&
                      join->input(0)->fact.hasRank(4) && join->input(1)->fact.hasRank(4) &&
                      prover_.equal((*join->input(1)->shape())[2], block_.queries) &&
                      prover_.equal(present->shape()->front(), block_.batch);
    if (!fits) continue;
    Values sources = sizeSourcesOf(plainOperand(join->input(1), 1));
    sources.push_back(join->input(0));
    if (rereadSizes(*present, sources, patch_)) return Cache{join->input(0), join->input(1), present, layout.factor};
  }
  return std::nullopt;
}

Operand Lowering::plainOperand(Value* split, double factor) const {
  Operand operand = split != nullptr ? layoutsOf(split, prover_) : Operand();
  for (Layout& layout : operand) layout.factor = factor;
  return operand;
}

Operand Lowering::withAllHeads(const Operand& operand) {
  const Input split = make(operand, HeadLayout::Split);
  Ints heads;
  for (int64_t head = 0; head < block_.heads; ++head) heads.push_back(head / (block_.heads / block_.keyHeads));
  return plainOperand(split.value != nullptr ? build::gather(patch_, split.value, Tensor::list(heads), 1) : nullptr,
                      split.factor);
}

void Lowering::chooseInputs(const Value* addend) {
  Operand key = block_.key;
  Operand value = block_.value;
  if (keyHeads_ != block_.heads && !takesGroupedHeads(addend)) {
    keyHeads_ = block_.heads;
    key = withAllHeads(key);
    value = withAllHeads(value);
  } else if (hasOneHeadSize()) {
    keyCache_ = cacheOf(key);
    valueCache_ = cacheOf(value);
  }
  if (takesCache()) {
    key = plainOperand(keyCache_->fresh, keyCache_->factor);
    value = plainOperand(valueCache_->fresh, 1);
  }
  inputs_ = chooseForms(key, value);
}

/// `cap * tanh(scale * x / cap)` has one factor before the Tanh and one after it.
std::optional<Attributes> Lowering::scaleAttributes() const {
  double scale = inputs_.query.factor * inputs_.key.factor;
  std::optional<double> cap;
  for (const Step& step : block_.spelling.steps) {
    scale *= step.factor;
    if (cap || step.kind == Step::Kind::Tanh) cap = cap.value_or(1) * step.factor;
  }
  const auto isPositive = [](double number) { return std::isnormal(static_cast<float>(number)) && number > 0; };
  if (!isPositive(scale) || !isPositive(cap.value_or(1))) return std::nullopt;
  Attributes attributes{{"scale", static_cast<float>(scale)}};
  if (cap) attributes.push_back({"softcap", static_cast<float>(*cap)});
  return attributes;
}

Values Lowering::operands(Value* addend) const {
  return inputsByRole(op_, {{Role::Query, inputs_.query.value},
                            {Role::Key, inputs_.key.value},
                            {Role::Value, inputs_.value.value},
                            {Role::Addend, addend},
                            {Role::PastKey, takesCache() ? keyCache_->past : nullptr},
                            {Role::PastValue, takesCache() ? valueCache_->past : nullptr}});
}

Value* Lowering::guarded(Value* result, const Bias& bias) {
  if (bias.zeroesNan)
    return patch_.add(Op::Where, {patch_.add(Op::IsNaN, {result}), patch_.scalar(context_.type, 0), result});
  if (bias.liveRows == nullptr) return result;
  return patch_.add(Op::Mul, {result, givesMerged() ? build::squeeze(patch_, bias.liveRows, {1}) : bias.liveRows});
}

/// Later rules cancel this against the layout nodes that follow.
Value* Lowering::asContext(Value* result) {
  const Spelling& spelling = block_.spelling;
  std::optional<AxisMap> map = AxisMap(prover_.resolve(*result->shape()));
  if (givesMerged()) map = map->reshaped({block_.batch, block_.queries, block_.heads, valueSize()});
  if (map && givesMerged()) map = map->transposed({0, 2, 1, 3});
  if (map) map = map->reshaped(resultShape(spelling, prover_));
  context_.builder.offer(result);
  return map ? context_.relayout.arrange(result, map->transposed(spelling.contextPermutation)) : nullptr;
}

}  // namespace onnxslim::attention
