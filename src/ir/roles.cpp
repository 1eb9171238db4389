#include "ir/roles.hpp"

#include <algorithm>
#include <climits>

namespace onnxslim {

Value* inputOf(const Node& node, Role role) {
  const auto index = inputWith(node.op, role);
  return index ? node.input(*index) : nullptr;
}

Values inputsByRole(Op op, std::initializer_list<std::pair<Role, Value*>> operands) {
  Values inputs;
  for (const auto& [role, value] : operands) {
    const size_t index = inputWith(op, role).value();
    inputs.resize(std::max(inputs.size(), index + 1));
    inputs[index] = value;
  }
  return inputs;
}

Op namesakeOf(const Node& node) {
  return typeOf(node.op).empty() ? findOp(kOnnx, node.type, INT_MAX, node.op) : node.op;
}

}  // namespace onnxslim
