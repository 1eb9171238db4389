#include <algorithm>
#include <cmath>

#include "fusion/attention/workbench.hpp"
#include "infer/operands.hpp"
#include "rewrite/builders.hpp"

namespace onnxslim::attention {
namespace {

/// [batch, length, heads * size], or [batch, heads, length, size].
enum class Form : uint8_t { Merged, Split };

/// An operand as the fused operator takes it.
struct Input {
  Value* value = nullptr;
  double factor = 1;
  /// The layout nodes that it needs, old and new.
  size_t cost = SIZE_MAX / 8;
};

/// `present = Concat(past, fresh)`, which only this block and the graph's outputs read.
struct Cache {
  Value* past;
  Value* fresh;
  Value* present;
  double factor;
};

/// ONNX infers a width of 0 for the standard operator's merged result unless the file states that of V as a number.
/// The writer sees to that, but cannot change an input.
bool canStateWidth(const Value& value) {
  if (value.producer != nullptr || value.graph == nullptr) return value.shape()->back().isConstant();
  const auto place = std::ranges::find(value.graph->inputs, &value) - value.graph->inputs.begin();
  const auto& axes = value.graph->inputPorts.at(static_cast<size_t>(place)).declared.axes;
  return axes && !axes->empty() && axes->back().size >= 0;
}

class Lowering {
 public:
  Lowering(const Block& block, const Prover& prover, Patch& patch)
      : bench_(block, prover, patch), block_(block), prover_(prover), patch_(patch) {}

  Verdict run() {
    const auto bias = biasOf(bench_);
    if (!bias) return noDims();
    chooseInputs(bias->addend != nullptr && (*bias->addend->shape())[1] != 1);
    if (query_.value == nullptr || key_.value == nullptr || value_.value == nullptr) return noDims();
    double scale = query_.factor * key_.factor;
    for (const Step& step : block_.spelling.steps) scale *= step.factor;
    if (!std::isnormal(static_cast<float>(scale)) || scale < 0)
      return Verdict::decline("its scale is not a positive float");

    const Node& fused = addOperator(bias->addend, static_cast<float>(scale));
    Value* context = asContext(guarded(fused.output(), *bias));
    if (context == nullptr) return noDims();
    patch_.replace(block_.spelling.context, context);
    if (keyCache_ && valueCache_) {
      patch_.replace(keyCache_->present, fused.output(1));
      patch_.replace(valueCache_->present, fused.output(2));
    }
    patch_.swallow(block_.spelling.nodes);
    return Verdict::rewrite();
  }

 private:
  static Verdict noDims() {
    return Verdict::decline("a dim that the fused operator needs cannot be computed before it");
  }

  Input make(const Operand& operand, Form form) {
    Input best;
    for (const Layout& layout : operand) {
      const Shape shape = layout.map.shape();
      const auto map = form == Form::Split
                           ? layout.map
                           : layout.map.transposed({0, 2, 1, 3}).reshaped({shape[0], shape[2], shape[1] * shape[3]});
      const size_t before = patch_.nodes().size();
      Value* value = map ? bench_.relayout.arrange(layout.source, *map) : nullptr;
      const size_t cost = patch_.nodes().size() - before + operand.back().steps - layout.steps;
      if (value != nullptr && cost <= best.cost) best = {value, layout.factor, cost};
    }
    best.value = withWholeBatch(best.value);
    return best;
  }

  Value* withWholeBatch(Value* x) {
    for (const Dim& batch : operandsOf(block_.batch, Atom::Kind::Broadcast)) {
      if (x == nullptr || prover_.broadcastsInto(std::span(&batch, 1), std::span(*x->shape()).first(1))) continue;
      Shape target(x->shape()->size(), 1);
      target[0] = batch;
      x = bench_.expand(x, target);
    }
    return x;
  }

  std::optional<Cache> cacheOf(const Operand& operand) const {
    for (const Layout& layout : operand) {
      Value* present = layout.source;
      const Node* join = present->producedBy(Op::Concat);
      if (join == nullptr || join->inputs().size() != 2 || !layout.isPrivate ||
          join->graph != block_.spelling.context->graph || !present->fact.hasRank(4) || axisOf(*join, 0) != 2 ||
          layout.map != AxisMap(prover_.resolve(*present->shape()))) {
        continue;
      }
      const auto outputs = std::ranges::count(present->uses(), join->graph->sink, &Use::node);
      const bool fits = outputs > 0 && outputs + 1 == std::ssize(present->uses()) && join->input(0)->fact.hasRank(4) &&
                        join->input(1)->fact.hasRank(4) &&
                        prover_.equal((*join->input(1)->shape())[2], block_.queries) &&
                        prover_.equal(present->shape()->front(), block_.batch);
      if (fits) return Cache{join->input(0), join->input(1), present, layout.factor};
    }
    return std::nullopt;
  }

  Operand plainOperand(Value* split, double factor) const {
    Operand operand = split != nullptr ? layoutsOf(split, prover_) : Operand();
    for (Layout& layout : operand) layout.factor = factor;
    return operand;
  }

  /// MultiHeadAttention wants a key and a value for each query head. So does ONNX Runtime's kernel for the standard
  /// operator, if the bias differs between heads.
  Operand withAllHeads(const Operand& operand) {
    const Input split = make(operand, Form::Split);
    Ints heads;
    for (int64_t head = 0; head < block_.heads; ++head) heads.push_back(head / (block_.heads / block_.keyHeads));
    return plainOperand(split.value != nullptr ? build::gather(patch_, split.value, Tensor::list(heads), 1) : nullptr,
                        split.factor);
  }

  void chooseInputs(bool hasBiasForEachHead) {
    Operand key = block_.key;
    Operand value = block_.value;
    const bool sameSizes = key[0].map.shape()[3] == value[0].map.shape()[3];
    if ((!bench_.isStandard || hasBiasForEachHead) && keyHeads_ != block_.heads) {
      keyHeads_ = block_.heads;
      key = withAllHeads(key);
      value = withAllHeads(value);
    } else if (sameSizes) {
      keyCache_ = cacheOf(key);
      valueCache_ = cacheOf(value);
    }
    const bool caches = keyCache_ && valueCache_;
    if (caches) {
      key = plainOperand(keyCache_->fresh, keyCache_->factor);
      value = plainOperand(valueCache_->fresh, 1);
    }
    query_ = make(block_.query, Form::Merged);
    key_ = make(key, Form::Merged);
    value_ = make(value, Form::Merged);
    if (bench_.isStandard && value_.value != nullptr && !canStateWidth(*value_.value)) value_ = {};
    // ONNX Runtime 1.24 gets grouped heads in the merged form wrong in fp16.
    if (bench_.isStandard && bench_.type == DataType::Float16 && keyHeads_ != block_.heads) value_ = {};

    // The standard operator takes all three in one form, and gives its result in that form too.
    const Input splitQuery = bench_.isStandard ? make(block_.query, Form::Split) : query_;
    const Input splitKey = make(key, Form::Split);
    const Input splitValue = make(value, Form::Split);
    const size_t splitCost = splitQuery.cost + splitKey.cost + splitValue.cost + (bench_.isStandard ? 2 : 0);
    if ((bench_.isStandard || (sameSizes && !caches)) && splitCost <= query_.cost + key_.cost + value_.cost) {
      query_ = splitQuery;
      key_ = splitKey;
      value_ = splitValue;
    }
  }

  bool givesMerged() const { return query_.value->fact.hasRank(3); }
  Dim valueSize() const { return block_.value[0].map.shape()[3]; }

  Node& addOperator(Value* bias, float scale) {
    const bool caches = keyCache_ && valueCache_;
    Values inputs{query_.value, key_.value, value_.value};
    if (!bench_.isStandard) inputs.insert(inputs.end(), {nullptr, nullptr});
    inputs.push_back(bias);
    if (caches) inputs.insert(inputs.end(), {keyCache_->past, valueCache_->past});
    Attributes attributes{{"scale", scale}};
    if (!bench_.isStandard) {
      attributes.push_back({"num_heads", block_.heads});
    } else if (givesMerged()) {
      attributes.insert(attributes.end(), {{"q_num_heads", block_.heads}, {"kv_num_heads", keyHeads_}});
    }
    Node& fused = patch_.addNode(bench_.isStandard ? Op::Attention : Op::MsMultiHeadAttention, inputs, attributes,
                                 caches ? 3 : 1);
    fused.output()->fact.shape = givesMerged() ? Shape{block_.batch, block_.queries, valueSize() * block_.heads}
                                               : Shape{block_.batch, block_.heads, block_.queries, valueSize()};
    return fused;
  }

  Value* guarded(Value* result, const Bias& bias) {
    if (bias.zeroesNan)
      return patch_.add(Op::Where, {patch_.add(Op::IsNaN, {result}), patch_.scalar(bench_.type, 0), result});
    if (bias.liveRows == nullptr) return result;
    return patch_.add(Op::Mul, {result, givesMerged() ? build::squeeze(patch_, bias.liveRows, {1}) : bias.liveRows});
  }

  /// Later rules cancel this against the layout nodes that follow.
  Value* asContext(Value* result) {
    const Spelling& spelling = block_.spelling;
    std::optional<AxisMap> map = AxisMap(prover_.resolve(*result->shape()));
    if (givesMerged()) map = map->reshaped({block_.batch, block_.queries, block_.heads, valueSize()});
    if (map && givesMerged()) map = map->transposed({0, 2, 1, 3});
    if (map) map = map->reshaped(resultShape(spelling, prover_));
    bench_.builder.offer(result);
    return map ? bench_.relayout.arrange(result, map->transposed(spelling.contextPermutation)) : nullptr;
  }

  Workbench bench_;
  const Block& block_;
  const Prover& prover_;
  Patch& patch_;
  int64_t keyHeads_ = block_.keyHeads;
  Input query_;
  Input key_;
  Input value_;
  std::optional<Cache> keyCache_;
  std::optional<Cache> valueCache_;
};

}  // namespace

Verdict lower(const Block& block, const Prover& prover, Patch& patch) { return Lowering(block, prover, patch).run(); }

}  // namespace onnxslim::attention
