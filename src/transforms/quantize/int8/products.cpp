#include "transforms/quantize/int8/products.hpp"

#include <algorithm>

#include "tensor/recipes.hpp"
#include "tensor/view.hpp"
#include "transforms/quantize/int8/pairs.hpp"

namespace onnxslim::quantize {
namespace {

/// The constant vectors that the node's result is proportional to, column by column. Empty if there are none.
std::vector<Use> gainsOf(Node& node, int64_t columns) {
  using enum Op;
  const auto isGain = [&](const Value* value) {
    return value != nullptr && value->constant && value->type() == DataType::Float &&
           value->constant->count() == columns && value->constant->dims().back() == columns;
  };
  const auto orNothing = [&](std::vector<Use> uses) {
    std::erase_if(uses, [](const Use& use) { return use.node->input(use.index) == nullptr; });
    return std::ranges::all_of(uses, [&](const Use& use) { return isGain(use.node->input(use.index)); })
               ? uses
               : std::vector<Use>();
  };
  if (node.op == LayerNormalization || node.op == RMSNormalization) return orNothing({{&node, 1}, {&node, 2}});
  if (node.op == MsSkipLayerNormalization) return orNothing({{&node, 2}, {&node, 3}});
  if (node.op == MsSkipSimplifiedLayerNormalization) return orNothing({{&node, 2}});
  if (node.op != Mul && node.op != Add) return {};
  const size_t side = isGain(node.input(0)) ? 0 : 1;
  if (node.op == Mul) return orNothing({{&node, side}});
  const Value& other = *node.input(1 - side);
  const bool isOwn =
      other.producer != nullptr && other.uses().size() == 1 && other.producer->output() == &other && !other.pinned;
  std::vector<Use> gains = isOwn ? gainsOf(*other.producer, columns) : std::vector<Use>();
  if (gains.empty()) return {};
  gains.push_back({&node, side});
  return orNothing(gains);
}

}  // namespace

void IntegerProducts::carry(const Weight& weight, const Choice& choice) {
  // A table is stored row by row, and turned for its products as the model loads.
  const bool isTable = weight.hasReader(Reader::Kind::Lookup);
  const Tensor& matrix = choice.rounded.codes;
  const std::string& name = weight.constant->name;
  Value* codes = &model_.newConstant(
      weight.depthAxis == (isTable ? 1 : 0) ? matrix : viewed(matrix, View::whole(matrix.dims()).permuted({1, 0})),
      name + "_codes");
  Value* scales = &model_.newConstant(choice.rounded.scales.reshaped({weight.channels()}), name + "_scales");
  Inference inference(model_);
  for (const Reader& reader : weight.readers) {
    ReaderBuilder builder(model_, inference, weight, reader);
    if (reader.kind == Reader::Kind::Lookup) {
      builder.replaceLookup([&](Value* indices, size_t /*rank*/) {
        Value* rows =
            builder.add(Op::Mul, {build::cast(builder, builder.add(Op::Gather, {codes, indices}), DataType::Float),
                                  build::unsqueeze(builder, builder.add(Op::Gather, {scales, indices}), {-1})});
        return choice.input && choice.input->smoothing
                   ? builder.add(Op::Mul, {rows, builder.constant(*choice.input->smoothing)})
                   : rows;
      });
      continue;
    }
    builder.replaceProduct([&](Value* data) {
      Input& input = prepare(builder, data, choice);
      Value* depthFirst = isTable ? build::transpose(builder, codes, {1, 0}) : codes;
      if (choice.form.carrier == Carrier::Dynamic) return multiplyDynamic(builder, input, depthFirst, scales);
      return builder.add(Op::MatMul, {input.floats, addDequantized(builder, depthFirst, scales, 1)});
    });
  }
}

IntegerProducts::Input& IntegerProducts::prepare(ReaderBuilder& builder, Value* data, const Choice& choice) {
  constexpr double kLeastRowSize = 1e-20;  // for a row of zeros
  Input& input = inputs_[{builder.node().graph, data, choice.input.get()}];
  if (input.floats != nullptr) return input;
  const InputRounding rounding = choice.input ? *choice.input : InputRounding();
  if (rounding.smoothing) {
    data = builder.add(Op::Mul, {data, builder.constant(*rounding.smoothing, data->name + "_smoothing")});
    smoothings_.push_back(data->producer);
  }
  if (choice.form.carrier == Carrier::Static) {
    data = addPair(builder, data, Grading::of(rounding.range, target_.int8Style));
  } else if (rounding.scalesRows) {
    Value* peaks = build::reduce(builder, Op::ReduceMax, builder.add(Op::Abs, {data}), {-1});
    input.rowSizes = builder.add(Op::Add, {peaks, builder.scalar(DataType::Float, kLeastRowSize)});
    data = builder.add(Op::Div, {data, input.rowSizes});
  }
  input.floats = data;
  return input;
}

Value* IntegerProducts::multiplyDynamic(ReaderBuilder& builder, Input& input, Value* codes, Value* scales) const {
  Value* product = nullptr;
  if (target_.takes(Op::MsDynamicQuantizeMatMul)) {
    product = builder.add(Op::MsDynamicQuantizeMatMul, {input.floats, codes, scales});
  } else {  // in the form that ONNX Runtime fuses into that operator
    if (input.rounded.empty())
      input.rounded = builder.addNode(Op::DynamicQuantizeLinear, {input.floats}, {}, 3).outputs;
    Value* sums = builder.add(Op::MatMulInteger, {input.rounded[0], codes, input.rounded[2]});
    product = builder.add(
        Op::Mul, {build::cast(builder, sums, DataType::Float), builder.add(Op::Mul, {input.rounded[1], scales})});
  }
  return input.rowSizes != nullptr ? builder.add(Op::Mul, {product, input.rowSizes}) : product;
}

void IntegerProducts::foldSmoothing() {
  for (Node* smoothing : smoothings_) {
    if (!smoothing->isAttached()) continue;
    Value& data = *smoothing->input(0);
    const Tensor& factors = smoothing->input(1)->constant.value();
    if (data.producer == nullptr || data.producer->output() != &data || data.uses().size() != 1 || data.pinned)
      continue;
    const std::vector<Use> gains = gainsOf(*data.producer, factors.count());
    std::vector<Tensor> folded;
    for (const auto& [node, index] : gains) {
      if (const auto gain = scaled(*node->input(index)->constant, {factors.numbers()})) folded.push_back(*gain);
    }
    if (gains.empty() || folded.size() < gains.size()) continue;
    for (size_t i = 0; i < gains.size(); ++i) {
      const auto& [node, index] = gains[i];
      node->setInput(index, &model_.newConstant(folded[i], node->input(index)->name));
    }
    replaceAllUses(*smoothing->output(), data);
    smoothing->detach();
  }
}

}  // namespace onnxslim::quantize
