#include "fusion/cubic.hpp"

#include <algorithm>
#include <cmath>

#include "infer/operands.hpp"
#include "rewrite/factors.hpp"

namespace onnxslim {
namespace {

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a.at(i) == 0 || b.at(j) == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result.at(i + j) += a.at(i) * b.at(j);
    }
  }
  return result;
}

std::optional<Cubic> apply(Op op, Cubic a, const Cubic& b) {
  const bool isNumber = b == Cubic{b[0]};
  if (op == Op::Mul) return times(a, b);
  if (op == Op::Div) return isNumber && b[0] != 0 ? times(a, {1 / b[0]}) : std::nullopt;
  if (op == Op::Pow) {
    const auto square = isNumber && (b[0] == 2 || b[0] == 3) ? times(a, a) : std::nullopt;
    return square && b[0] == 3 ? times(*square, a) : square;
  }
  for (size_t i = 0; i < a.size(); ++i) a.at(i) += op == Op::Add ? b.at(i) : -b.at(i);
  return a;
}

std::optional<Cubic> read(Value* value, const Value* x, std::vector<Node*>& nodes, int& nodesLeft) {
  constexpr std::array kArithmetic{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Pow};
  if (value == x) return Cubic{0, 1};
  Node* node = value->producer;
  if (node == nullptr || std::ranges::count(kArithmetic, node->op) == 0 || --nodesLeft < 0) return std::nullopt;
  nodes.push_back(node);
  const auto operand = [&](Value* input) {
    const auto number = actsAsScalar(*input, *node) ? scalarOf(input) : std::nullopt;
    return number ? Cubic{*number} : read(input, x, nodes, nodesLeft);
  };
  const auto a = operand(node->input(0));
  const auto b = a ? operand(node->input(1)) : std::nullopt;
  return b ? apply(node->op, *a, *b) : std::nullopt;
}

}  // namespace

std::optional<Cubic> cubicIn(Value* value, const Value* x, std::vector<Node*>& nodes) {
  int nodesLeft = 12;
  return read(value, x, nodes, nodesLeft);
}

bool isAbout(const Cubic& found, const Cubic& wanted, DataType type) {
  const double tolerance = std::max(1e-5, 2 * epsilonOf(type));
  return std::ranges::equal(found, wanted,
                            [&](double a, double b) { return std::abs(a - b) <= tolerance * std::abs(b); });
}

}  // namespace onnxslim
