#include "infer/prover.hpp"

#include <algorithm>

#include "infer/bounds.hpp"

namespace onnxslim {

using Kind = Atom::Kind;

std::span<const Dim> operandsOf(const Dim& dim, Kind kind) {
  const Atom* atom = dim.asAtom();
  return atom != nullptr && atom->kind == kind ? std::span<const Dim>(atom->operands) : std::span(&dim, 1);
}

size_t weightOf(const Dim& dim) {
  size_t weight = 0;
  for (const Term& term : dim.terms()) {
    for (const AtomPtr& atom : term.factors) weight += atom->weight;
  }
  return weight;
}

Dim Prover::resolve(const Dim& dim) const {
  int fuel = 1000;  // equalities that were learnt at different times may lead in a circle
  return resolve(dim, fuel);
}

Shape Prover::resolve(Shape dims) const {
  for (Dim& dim : dims) dim = resolve(dim);
  return dims;
}

Dim Prover::resolve(const Dim& dim, int& fuel) const {
  if (dim.terms().empty() || --fuel < 0) return dim;
  auto& memo = scope_->assumptions.resolved;
  if (const auto found = memo.find(dim); found != memo.end()) return found->second;
  const Dim result = dim.mapAtoms([&](const AtomPtr& atom) {
    Dim rebuilt = Dim::of(atom);
    if (atom->kind != Kind::Symbol) {
      std::vector<Dim> operands = atom->operands;
      for (Dim& operand : operands) operand = resolve(operand, fuel);
      rebuilt = simplify(atom->kind, std::move(operands));
    }
    for (const Graph* graph = scope_; graph != nullptr && rebuilt.isKnown(); graph = graph->parent()) {
      const auto found = graph->assumptions.equalTo.find(rebuilt);
      if (found != graph->assumptions.equalTo.end()) return resolve(found->second, fuel);
    }
    return rebuilt;
  });
  return memo.emplace(dim, result.isKnown() ? result : dim).first->second;
}

bool Prover::isRedundant(Kind kind, const Dim& operand, const Dim& other) const {
  if (kind == Kind::Min) return isNonNegative(operand - other);
  if (kind == Kind::Max) return isNonNegative(other - operand);
  if (other == 0 || isNonNegative(other - 2)) return !operand.isConstant() || other.isConstant();
  if (operand.isConstant()) return false;
  // A dim that is cut to a positive limit is either whole, or 1, or makes the broadcast fail.
  const auto limits = operandsOf(operand, Kind::Min);
  return isNonNegative(other - operand) &&
         std::ranges::all_of(limits, [&](const Dim& limit) { return limit == other || isNonNegative(limit - 1); });
}

Dim Prover::simplify(Kind kind, std::vector<Dim> operands) const {
  if (kind == Kind::FloorDiv) {
    const bool isFraction = isNonNegative(operands[0]) && isNonNegative(operands[1] - operands[0] - 1);
    return isFraction ? Dim(0) : floorDiv(operands[0], operands[1]);
  }
  const Dim flat = combine(kind, std::move(operands));
  const auto all = operandsOf(flat, kind);
  std::vector<Dim> kept(all.begin(), all.end());
  for (size_t i = kept.size(); i-- > 0;) {
    const auto covers = [&](const Dim& other) { return &other != &kept[i] && isRedundant(kind, kept[i], other); };
    if (std::ranges::any_of(kept, covers)) kept.erase(kept.begin() + static_cast<ptrdiff_t>(i));
  }
  return kept.size() == all.size() ? flat : combine(kind, std::move(kept));
}

std::optional<int64_t> Prover::lowest(const Dim& dim) const {
  if (dim.terms().empty()) return dim.constant();
  const Dim core = withoutOffset(dim);
  const auto [entry, isNew] = scope_->assumptions.lowest.try_emplace(core, INT64_MIN);
  if (isNew) entry->second = lowerBound(core, *scope_).value_or(INT64_MIN);
  return entry->second == INT64_MIN ? std::nullopt : checkedAdd(entry->second, dim.offset());
}

bool Prover::equal(std::span<const Dim> a, std::span<const Dim> b) const {
  return std::ranges::equal(a, b, [this](const Dim& x, const Dim& y) { return equal(x, y); });
}

bool Prover::sameShape(const Value& a, const Value& b) const {
  return a.shape() != nullptr && b.shape() != nullptr && equal(*a.shape(), *b.shape());
}

bool Prover::atLeast(const Dim& a, const Dim& b) const {
  if (a.isConstant() && b.isConstant()) return a.offset() >= b.offset();
  return isNonNegative(resolve(a) - resolve(b));
}

Dim Prover::withZero(const Dim& dim, const Atom& symbol) const {
  return dim.mapAtoms([&](const AtomPtr& atom) {
    if (atom->kind == Kind::Symbol) return atom->id == symbol.id ? Dim(0) : Dim::of(atom);
    std::vector<Dim> operands = atom->operands;
    for (Dim& operand : operands) operand = withZero(operand, symbol);
    return simplify(atom->kind, std::move(operands));
  });
}

bool Prover::zeroImplies(const Dim& a, const Dim& b) const {
  const Dim premise = resolve(a);
  const Dim conclusion = resolve(b);
  if (atLeast(premise, 1) || conclusion == 0 || divideExactly(conclusion, premise)) return true;
  if (premise.terms().size() != 1 || premise.offset() != 0) return false;
  return std::ranges::all_of(premise.terms()[0].factors, [&](const AtomPtr& factor) {
    const Dim dim = Dim::of(factor);
    if (atLeast(dim, 1) || divideExactly(conclusion, dim)) return true;
    return factor->kind == Kind::Symbol && withZero(conclusion, *factor) == 0;
  });
}

bool Prover::broadcastsInto(std::span<const Dim> operand, std::span<const Dim> shape) const {
  if (operand.size() > shape.size()) return false;
  return std::ranges::equal(operand, shape.last(operand.size()), [this](const Dim& part, const Dim& whole) {
    return part == 1 || equal(part, whole) || equal(broadcast(part, whole), whole);
  });
}

}  // namespace onnxslim
