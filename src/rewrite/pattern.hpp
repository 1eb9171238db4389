#pragma once

#include <array>

#include "ir/graph.hpp"

// Patterns that read as formulas: `Mul(x, Tanh(Softplus(x)))`. Operands of commutative operators match in any order.
namespace onnxslim::pattern {

/// Stands for any value, and for the same one wherever it recurs.
enum class Var : uint8_t { X, Y, Z };

struct Pattern {
  // NOLINTBEGIN(google-explicit-constructor): so that formulas need no wrappers
  Pattern(Var variable) : variable(variable) {}
  /// A constant of one element that is this number at its type's precision, and whose rank adds no axis.
  Pattern(double number) : number(number) {}
  // NOLINTEND(google-explicit-constructor)
  Pattern(Op op, std::vector<Pattern> operands) : op(op), operands(std::move(operands)) {}

  std::optional<Var> variable;
  std::optional<double> number;
  Op op = Op::Foreign;
  std::vector<Pattern> operands;
};

struct Match {
  std::array<Value*, 3> values{};
  /// The matched nodes, outermost first.
  std::vector<Node*> nodes;

  Value* operator[](Var variable) const { return values.at(static_cast<size_t>(variable)); }
};

std::optional<Match> match(const Pattern& pattern, Value* value);

/// Whether a constant of this type is `wanted`, but for rounding.
bool isAbout(double number, double wanted, DataType type);
/// Whether `constant` has one element, and adds no axis when `reader` broadcasts it.
bool actsAsScalar(const Value& constant, const Node& reader);

// NOLINTBEGIN(readability-identifier-naming): spelled as the operators are
template <Op kOp>
struct Apply {
  template <typename... Operands>
  Pattern operator()(const Operands&... operands) const {
    return {kOp, {Pattern(operands)...}};
  }
};
constexpr Apply<Op::Add> Add;
constexpr Apply<Op::Div> Div;
constexpr Apply<Op::Exp> Exp;
constexpr Apply<Op::IsNaN> IsNaN;
constexpr Apply<Op::Log> Log;
constexpr Apply<Op::Mul> Mul;
constexpr Apply<Op::Neg> Neg;
constexpr Apply<Op::Pow> Pow;
constexpr Apply<Op::Softplus> Softplus;
constexpr Apply<Op::Sub> Sub;
constexpr Apply<Op::Tanh> Tanh;
constexpr Apply<Op::Where> Where;
// NOLINTEND(readability-identifier-naming)

}  // namespace onnxslim::pattern
