#include "rewrite/factors.hpp"

#include <algorithm>
#include <cmath>

#include "infer/operands.hpp"

namespace onnxslim {
namespace {

std::optional<double> scalarInput(const Node& node, size_t index) {
  return actsAsScalar(*node.input(index), node) ? scalarOf(node.input(index)) : std::nullopt;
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

bool isAbout(double number, double wanted, DataType type) {
  // Formulas are often written with constants of six or seven digits.
  const double tolerance = type == DataType::Float ? 2e-6 : 2 * epsilonOf(isFloat(type) ? type : DataType::Double);
  return std::abs(number - wanted) <= tolerance * std::abs(wanted);
}

bool actsAsScalar(const Value& constant, const Node& reader) {
  if (!constant.constant || constant.constant->count() != 1) return false;
  const size_t rank = constant.constant->rank();
  return rank == 0 || std::ranges::any_of(reader.inputs(), [&](const Value* other) {
           return other != nullptr && !other->constant && other->shape() != nullptr && other->shape()->size() >= rank;
         });
}

}  // namespace onnxslim
