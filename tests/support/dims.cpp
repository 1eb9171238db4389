#include "support/dims.hpp"

#include <algorithm>

#include "support/checked.hpp"

namespace onnxslim::test {
namespace {

std::optional<int64_t> evaluate(const Atom& atom, const SymbolSizes& sizes) {
  if (atom.kind == Atom::Kind::Symbol) return sizes.contains(atom.id) ? std::optional(sizes.at(atom.id)) : std::nullopt;
  Ints numbers;
  for (const Dim& operand : atom.operands) {
    const auto number = test::evaluate(operand, sizes);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  if (atom.kind == Atom::Kind::FloorDiv)
    return numbers[1] > 0 ? std::optional(floorDivide(numbers[0], numbers[1])) : std::nullopt;
  if (atom.kind == Atom::Kind::Min) return std::ranges::min(numbers);
  return atom.kind == Atom::Kind::Broadcast && std::ranges::count(numbers, 0) > 0 ? 0 : std::ranges::max(numbers);
}

}  // namespace

std::optional<int64_t> evaluate(const Dim& dim, const SymbolSizes& sizes) {
  int64_t sum = dim.offset();
  for (const Term& term : dim.terms()) {
    int64_t product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      const auto factor = evaluate(*atom, sizes);
      if (!factor) return std::nullopt;
      product *= *factor;
    }
    sum += product;
  }
  return dim.isKnown() ? std::optional(sum) : std::nullopt;
}

}  // namespace onnxslim::test
