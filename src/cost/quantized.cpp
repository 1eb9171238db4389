#include "cost/quantized.hpp"

#include <algorithm>

#include "infer/quantized.hpp"

namespace onnxslim::cost {
namespace {

/// The range of the integers does the work of these.
bool isClamp(const Node& node) { return node.op == Op::Relu || node.op == Op::Clip; }

const Node* onlyReaderOf(const Value* value) {
  const bool isReadOnce = value != nullptr && value->uses().size() == 1 && value->uses().front().index == 0;
  return isReadOnce ? value->uses().front().node : nullptr;
}

}  // namespace

bool handsOnIntegers(const Node& node) {
  return isDequantize(node.op) && node.input(0) != nullptr && node.output() != nullptr &&
         !node.output()->isGraphOutput();
}

bool feedsOnlyIntegerOperators(const Node& dequantize) {
  return std::ranges::all_of(dequantize.output()->uses(), [](const Use& use) {
    return use.node->output() != nullptr && storedFormOf(*use.node->output()) != nullptr;
  });
}

const Value* storedFormOf(const Value& value) {
  const Node* source = value.producer;
  if (source != nullptr && isClamp(*source) && !readsDequantized(*source)) source = source->input(0)->producer;
  if (source == nullptr || !readsDequantized(*source)) return nullptr;
  const Node* reader = onlyReaderOf(&value);
  if (reader != nullptr && isClamp(*reader)) reader = onlyReaderOf(reader->output());
  return reader != nullptr && isQuantize(reader->op) ? reader->output() : nullptr;
}

bool quantizesWeight(const Node& node) {
  const auto isConstant = [](const Value* input) { return input == nullptr || input->constant; };
  return isQuantize(node.op) && node.output() != nullptr && std::ranges::all_of(node.inputs(), isConstant);
}

}  // namespace onnxslim::cost
