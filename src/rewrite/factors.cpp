#include "rewrite/factors.hpp"

#include <cmath>

#include "infer/operands.hpp"
#include "rewrite/pattern.hpp"

namespace onnxslim {
namespace {

std::optional<double> scalarInput(const Node& node, size_t index) {
  return pattern::actsAsScalar(*node.input(index), node) ? scalarOf(node.input(index)) : std::nullopt;
}

void multiplyBy(Product& product, Value* value, const Value* atom) {
  constexpr size_t kMostNodes = 8;
  Node* node = value->producer;
  const bool opens = node != nullptr && value != atom && product.nodes.size() < kMostNodes &&
                     (product.nodes.empty() || value->onlyUser() != nullptr);
  const auto scaled = opens ? asScaled(*node) : std::nullopt;
  if (!scaled && (!opens || node->op != Op::Mul)) return product.operands.push_back(value);
  product.nodes.push_back(node);
  if (scaled) product.factor *= scaled->factor;
  for (Value* input : scaled ? Values{scaled->value} : node->inputs()) multiplyBy(product, input, atom);
}

}  // namespace

std::optional<Scaled> asScaled(const Node& node) {
  if ((node.op != Op::Mul && node.op != Op::Div) || !isFloat(node.output()->type())) return std::nullopt;
  for (size_t side = node.op == Op::Mul ? 0 : 1; side < 2; ++side) {
    const auto number = scalarInput(node, side);
    if (number && std::isfinite(*number) && *number != 0)
      return Scaled{node.input(1 - side), node.op == Op::Mul ? *number : 1 / *number};
  }
  return std::nullopt;
}

Product productOf(Value* value, const Value* atom) {
  Product product;
  multiplyBy(product, value, atom);
  return product;
}

Value* operandBeside(const Node* node, double number) {
  if (node == nullptr) return nullptr;
  for (size_t side = commutes(node->op) ? 0 : 1; side < 2; ++side) {
    const auto found = scalarInput(*node, side);
    if (found && pattern::isAbout(*found, number, node->input(side)->type())) return node->input(1 - side);
  }
  return nullptr;
}

}  // namespace onnxslim
