#include "infer/quantized.hpp"

#include <algorithm>

#include "infer/operands.hpp"

namespace onnxslim {
namespace {

std::optional<double> zeroPointOf(const Node& node) { return node.input(2) != nullptr ? scalarOf(node.input(2)) : 0; }

bool widensCodes(const Node& cast) {
  constexpr int64_t kFewestCodes = 256;
  const Value& codes = *cast.input(0);
  const auto scales = [](const Use& use) { return use.node->op == Op::Mul; };
  return codes.constant && codes.type() == DataType::Int8 && codes.constant->count() >= kFewestCodes &&
         isFloat(cast.output()->type()) && std::ranges::all_of(cast.output()->uses(), scales);
}

}  // namespace

std::optional<Dequantized> Dequantized::of(const Value* value) {
  if (value == nullptr || value->producer == nullptr || !isDequantize(value->producer->op)) return std::nullopt;
  const Value* integers = value->producer->input(0);
  const Node* source = integers != nullptr ? integers->producer : nullptr;
  return Dequantized{value->producer, source != nullptr && isQuantize(source->op) ? source : nullptr};
}

bool Dequantized::isRestoredBy(const Node& other) const {
  // In float32, an integer of 16 bits times such a scale, and divided by it, is off by far less than a half.
  constexpr double kLargestScale = 1e30;
  constexpr size_t kMostBits = 16;
  const auto scale = scalarOf(dequantize->input(1));
  if (!scale || !(*scale >= 1 / kLargestScale && *scale <= kLargestScale) || integers() == nullptr) return false;
  const DataType type = integers()->type();
  return isInteger(type) && bitsOf(type) <= kMostBits && other.output()->type() == type &&
         dequantize->output()->type() == DataType::Float && scalarOf(other.input(1)) == scale &&
         other.input(1)->type() == DataType::Float && other.intAttribute("precision", 0) == 0 && zeroPointOf(other) &&
         zeroPointOf(other) == zeroPointOf(*dequantize);
}

bool readsDequantized(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) { return Dequantized::of(input).has_value(); });
}

bool isInsideQuantizedGroup(const Value& value) {
  const Node* reader = value.producer != nullptr ? value.onlyUser() : nullptr;
  if (reader == nullptr) return false;
  if (isQuantize(value.producer->op)) return isDequantize(reader->op);
  if (reader->op == Op::Relu || reader->op == Op::Clip) reader = reader->output()->onlyUser();
  return reader != nullptr && isQuantize(reader->op);
}

bool marksQuantization(const Node& node) {
  if (node.op == Op::Cast) return widensCodes(node);
  if (!isQuantize(node.op)) return isDequantize(node.op);
  return std::ranges::any_of(node.output()->uses(), [](const Use& use) { return isDequantize(use.node->op); });
}

}  // namespace onnxslim
