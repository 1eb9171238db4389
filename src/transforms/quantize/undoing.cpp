#include "transforms/quantize/undoing.hpp"

#include <algorithm>

#include "tensor/recipes.hpp"

namespace onnxslim::quantize {
namespace {

/// The constant vectors that the value is proportional to, column by column. Empty if there are none, or if anything
/// but one node reads it.
std::vector<Use> gainsOf(const Value& value, int64_t columns) {
  using enum Op;
  Node* node = value.producer;
  if (node == nullptr || node->output() != &value || value.uses().size() != 1 || value.pinned) return {};
  const auto isGain = [&](const Use& use) {
    const std::optional<Tensor>& gain = use.node->input(use.index)->constant;
    return gain && isFloat(gain->type()) && gain->count() == columns && gain->dims().back() == columns;
  };
  const auto orNothing = [&](std::vector<Use> uses) {
    std::erase_if(uses, [](const Use& use) { return use.node->input(use.index) == nullptr; });
    return std::ranges::all_of(uses, isGain) ? uses : std::vector<Use>();
  };
  if (node->op == LayerNormalization || node->op == RMSNormalization) return orNothing({{node, 1}, {node, 2}});
  if (node->op == MsSkipLayerNormalization) return orNothing({{node, 2}, {node, 3}});
  if (node->op == MsSkipSimplifiedLayerNormalization) return orNothing({{node, 2}});
  if (node->op == MsMatMulNBits && node->inputs().size() == 3) {
    Node* scales = node->input(2)->uses().size() == 1 ? node->input(2)->producedBy(Mul) : nullptr;
    const bool hasUnits =
        scales != nullptr && scales->input(1)->constant && scales->input(1)->constant->dims() == Ints{columns, 1};
    return hasUnits ? std::vector<Use>{{scales, 1}} : std::vector<Use>();
  }
  for (size_t side = 0; side < 2 && (node->op == Mul || node->op == Add); ++side) {
    if (node->op == Mul && isGain({node, side})) return {{node, side}};
    if (node->op == Add && !isGain({node, 1 - side})) continue;
    std::vector<Use> gains = gainsOf(*node->input(side), columns);
    if (gains.empty()) continue;
    if (node->op == Add) gains.push_back({node, 1 - side});
    return gains;
  }
  return {};
}

/// Has a lookup take its rows through `restore`.
void restoreRows(ReaderBuilder& builder, const std::function<Value*(Value*)>& restore) {
  Value* table = builder.node().input(builder.reader().input);
  builder.replaceLookup(
      [&](Value* indices, size_t /*rank*/) { return restore(builder.add(Op::Gather, {table, indices})); });
}

}  // namespace

void Undoing::add(const Weight& weight, const Weight& changed) {
  if (changed.basis) {
    undoBasis(weight, *changed.basis, changed.smoothing.get());
  } else if (changed.smoothing) {
    undoSmoothing(weight, *changed.smoothing);
  }
}

void Undoing::undoBasis(const Weight& weight, const Basis& basis, const Tensor* smoothing) {
  const std::string& name = weight.constant->name;
  const DataType type = basis.axes.type();
  Value& axes = model_.newConstant(basis.axes, name + "_axes");
  Value& mean = model_.newConstant(basis.mean, name + "_mean");
  Value& meanColumn = model_.newConstant(basis.mean.reshaped({weight.depth(), 1}), name + "_mean");
  Inference inference(model_);
  for (const Reader& reader : weight.readers) {
    ReaderBuilder builder(model_, inference, weight, reader);
    const auto smoothed = [&](Value* rows) {
      return smoothing != nullptr ? builder.add(Op::Mul, {rows, builder.constant(converted(*smoothing, reader.type))})
                                  : rows;
    };
    Value* ownAxes = builder.asReaderType(&axes, type);
    if (reader.kind == Reader::Kind::Lookup) {
      restoreRows(builder, [&](Value* rows) {
        return builder.add(Op::Add,
                           {builder.add(Op::MatMul, {smoothed(rows), ownAxes}), builder.asReaderType(&mean, type)});
      });
      continue;
    }
    Node& product = *reader.node;
    Values inputs = product.inputs();
    Value* offset = builder.add(Op::MatMul, {inputs[0], builder.asReaderType(&meanColumn, type)});
    inputs[0] = smoothed(builder.add(Op::MatMul, {inputs[0], build::transpose(builder, ownAxes, {1, 0})}));
    builder.replaceResult(builder.add(Op::Add, {builder.addLike(product, inputs).output(), offset}));
  }
}

void Undoing::undoSmoothing(const Weight& weight, const Tensor& factors) {
  Inference inference(model_);
  for (const Reader& reader : weight.readers) {
    ReaderBuilder builder(model_, inference, weight, reader);
    const Tensor own = converted(factors, reader.type);
    if (reader.kind == Reader::Kind::Lookup) {
      restoreRows(builder, [&](Value* rows) { return builder.add(Op::Mul, {rows, builder.constant(own)}); });
      continue;
    }
    Value* data = reader.node->input(0);
    const bool isTransposed = reader.node->intAttribute("transA", 0) != 0;
    Value*& shared = smoothed_[{reader.node->graph, data, &factors, isTransposed}];
    if (shared == nullptr) {
      shared = builder.add(Op::Mul, {data, builder.constant(isTransposed ? own.reshaped({own.count(), 1}) : own,
                                                            data->name + "_smoothing")});
      if (!isTransposed) smoothings_.push_back(shared->producer);
    }
    reader.node->setInput(0, shared);
  }
}

void Undoing::foldSmoothing() {
  for (Node* smoothing : smoothings_) {
    if (!smoothing->isAttached()) continue;
    Value& data = *smoothing->input(0);
    const Tensor& factors = smoothing->input(1)->constant.value();
    const std::vector<Use> gains = gainsOf(data, factors.count());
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
