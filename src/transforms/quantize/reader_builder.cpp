#include "transforms/quantize/reader_builder.hpp"

namespace onnxslim::quantize {

Value* ReaderBuilder::joinRows(Value* rows, size_t rank, int64_t length) {
  Ints shape(rank, 0);
  shape.push_back(length);
  return build::reshape(*this, rows, shape);
}

Value* ReaderBuilder::asReaderType(Value* value, DataType type) {
  return type == reader_.type ? value : &addCast(*value, reader_.type);
}

void ReaderBuilder::replaceResult(Value* result) const {
  Value& old = *node().output();
  result->name = old.name;
  result->fact = old.fact;
  result->producer->name = node().name;
  replaceAllUses(old, *result);
}

void ReaderBuilder::replaceLookup(const std::function<Value*(Value*, size_t)>& rowsAt) {
  if (node().op == Op::Gather) return replaceResult(rowsAt(node().input(1), node().input(1)->shape()->size()));
  // EmbedLayerNormalization takes only a float table. It gets one that holds just the rows of this run, in order.
  Value* ids = node().input(0);
  Value* count = build::cast(*this, add(Op::Size, {ids}), DataType::Int32);
  Value* places = add(Op::Range, {scalar(DataType::Int32, 0), count, scalar(DataType::Int32, 1)});
  node().setInput(reader_.input, rowsAt(build::reshape(*this, ids, {-1}), 1));
  node().setInput(0, add(Op::Reshape, {places, add(Op::Shape, {ids})}));
}

}  // namespace onnxslim::quantize
