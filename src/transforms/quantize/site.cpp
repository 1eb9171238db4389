#include "transforms/quantize/site.hpp"

namespace onnxslim::quantize {

Value* Site::add(Op op, Values inputs, Attributes attributes) const {
  return &builder_.add(op, std::move(inputs), std::move(attributes), stem_ + "_" + std::string(typeOf(op)));
}

Values Site::split(Value* whole, const Ints& widths) const {
  Node& split = *add(Op::Split, {whole, list(widths)}, {{"axis", int64_t{-1}}})->producer;
  while (split.outputs.size() < widths.size()) model_.addOutput(split, split.output()->name);
  return split.outputs;
}

Value* Site::joinRows(Value* rows, size_t rank, int64_t length) const {
  Ints shape(rank, 0);
  shape.push_back(length);
  return add(Op::Reshape, {rows, list(shape)});
}

Value* Site::cast(Value* value, DataType type) const {
  return add(Op::Cast, {value}, {{"to", static_cast<int64_t>(type)}});
}

Value* Site::asReaderType(Value* value, DataType type) const {
  return type == reader_.type ? value : cast(value, reader_.type);
}

void Site::replaceResult(Value* result) const {
  Value& old = *node().output();
  result->name = old.name;
  result->fact = old.fact;
  result->producer->name = node().name;
  model_.origins.noteSuccessor(node(), *result->producer);
  replaceAllUses(old, *result);
}

void Site::replaceLookup(const std::function<Value*(Value*, size_t)>& rowsAt) const {
  if (node().op == Op::Gather) return replaceResult(rowsAt(node().input(1), node().input(1)->shape()->size()));
  // EmbedLayerNormalization takes only a float table. It gets one that holds just the rows of this run, in order.
  Value* ids = node().input(0);
  const auto number = [&](double value) { return constant(Tensor::scalar(DataType::Int32, value)); };
  Value* places = add(Op::Range, {number(0), cast(add(Op::Size, {ids}), DataType::Int32), number(1)});
  node().setInput(reader_.input, rowsAt(add(Op::Reshape, {ids, list({-1})}), 1));
  node().setInput(0, add(Op::Reshape, {places, add(Op::Shape, {ids})}));
}

}  // namespace onnxslim::quantize
