#include "infer/fill.hpp"

#include "infer/operands.hpp"

namespace onnxslim {

std::optional<double> fillOf(const Value* value) {
  constexpr int kLongestChain = 8;
  for (int step = 0; value != nullptr && value->producer != nullptr && step < kLongestChain; ++step) {
    const Node& node = *value->producer;
    if (node.op == Op::ConstantOfShape) {
      const auto* fill = node.attribute<Tensor>("value");
      return fill != nullptr ? fill->uniformValue() : 0;
    }
    const bool picksElements =
        node.op == Op::Tile || node.op == Op::Slice || node.op == Op::Split || node.op == Op::Gather;
    if (!onlyLaysOut(node.op) && !picksElements) break;
    value = node.input(0);
  }
  return uniformOf(value);
}

}  // namespace onnxslim
