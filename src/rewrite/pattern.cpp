#include "rewrite/pattern.hpp"

#include <algorithm>
#include <cmath>

#include "infer/operands.hpp"

namespace onnxslim::pattern {
namespace {

struct Goal {
  const Pattern* pattern;
  Value* value;
  const Node* reader;
};

/// Takes its state by value, so that a failed choice of operand order leaves no trace.
std::optional<Match> solve(std::vector<Goal> goals, Match found) {
  while (!goals.empty()) {
    const auto [pattern, value, reader] = goals.back();
    goals.pop_back();
    if (value == nullptr) return std::nullopt;
    if (pattern->variable) {
      Value*& bound = found.values.at(static_cast<size_t>(*pattern->variable));
      if (bound != nullptr && bound != value) return std::nullopt;
      bound = value;
      continue;
    }
    if (pattern->number) {
      const auto number = scalarOf(value);
      if (!number || !isAbout(*number, *pattern->number, value->type()) || !actsAsScalar(*value, *reader))
        return std::nullopt;
      continue;
    }
    Node* node = value->producedBy(pattern->op);
    if (node == nullptr || node->inputs().size() != pattern->operands.size()) return std::nullopt;
    found.nodes.push_back(node);
    for (size_t i = 0; i < pattern->operands.size(); ++i)
      goals.push_back({&pattern->operands[i], node->input(i), node});
    if (commutes(node->op)) {
      if (auto straight = solve(goals, found)) return straight;
      std::swap(goals.back().value, goals[goals.size() - 2].value);
    }
  }
  return found;
}

}  // namespace

std::optional<Match> match(const Pattern& pattern, Value* value) {
  if (value == nullptr || value->producedBy(pattern.op) == nullptr) return std::nullopt;
  return solve({{&pattern, value, nullptr}}, {});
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

}  // namespace onnxslim::pattern
