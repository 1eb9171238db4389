#include "infer/bounds.hpp"

#include <algorithm>

namespace onnxslim {
namespace {

using Kind = Atom::Kind;
/// An absent bound orders below every number, as minus infinity should.
using Bound = std::optional<int64_t>;

Bound plus(Bound a, Bound b) { return a && b ? checkedAdd(*a, *b) : std::nullopt; }
Bound times(Bound a, Bound b) { return a && b ? checkedMul(*a, *b) : std::nullopt; }

class BoundSearch {
 public:
  explicit BoundSearch(const Graph& scope) : scope_(scope) {}

  Bound of(const Dim& dim) {
    if (dim.terms().empty()) return dim.constant();
    if (--fuel_ < 0) return std::nullopt;
    const Dim core = withoutOffset(dim);
    const Atom* atom = core.asAtom();
    Bound best = assumed(core);
    if (atom != nullptr && (atom->kind == Kind::Symbol || atom->kind == Kind::Broadcast))
      best = std::max(best, Bound(0));
    const Term& first = core.terms()[0];
    const bool isSingle = core.terms().size() == 1 && first.factors.size() == 1 && std::abs(first.coefficient) == 1;
    if (!isSingle) best = std::max(best, termByTerm(core));
    // Taking terms apart loses nothing unless they can cancel.
    const bool canCancel = std::ranges::any_of(core.terms(), [](const Term& term) { return term.coefficient < 0; });
    if (isSingle || canCancel) best = std::max(best, byElimination(core));
    return plus(best, dim.offset());
  }

 private:
  Bound assumed(const Dim& core) const {
    Bound best;
    for (const Graph* graph = &scope_; graph != nullptr; graph = graph->parent()) {
      const auto found = graph->assumptions.atLeast.find(core);
      if (found != graph->assumptions.atLeast.end()) best = std::max(best, Bound(found->second));
    }
    return best;
  }

  Bound termByTerm(const Dim& core) {
    Bound sum = 0;
    for (const Term& term : core.terms()) {
      Bound part = std::abs(term.coefficient);
      for (const AtomPtr& atom : term.factors) {
        const Bound factor = of(Dim::of(Term{term.coefficient < 0 ? -1 : 1, {atom}}));
        if (term.factors.size() > 1 && (factor < 0 || term.coefficient < 0)) return std::nullopt;
        part = times(part, factor);
      }
      sum = plus(sum, part);
      if (!sum) break;
    }
    return sum;
  }

  /// Writes the dim as slope * atom + rest for its heaviest atom, and bounds that atom by its operands.
  Bound byElimination(const Dim& core) {
    AtomPtr heaviest;
    for (const Term& term : core.terms()) {
      for (const AtomPtr& atom : term.factors) {
        if (atom->kind != Kind::Symbol && (!heaviest || atom->weight > heaviest->weight)) heaviest = atom;
      }
    }
    if (!heaviest) return std::nullopt;
    const Dim atom = Dim::of(heaviest);
    const Dim rest =
        core.mapAtoms([&](const AtomPtr& other) { return Dim::of(other) == atom ? Dim(0) : Dim::of(other); });
    const Dim slope = divideExactly(core - rest, atom).value_or(Dim::unknown());
    const bool rises = of(slope) >= 0;
    if (!rises && of(-slope) < 0) return std::nullopt;
    const std::vector<Dim>& operands = heaviest->operands;
    if (heaviest->kind == Kind::FloorDiv) return ofQuotient(slope, rises, operands[0], operands[1], rest);

    const bool actsAsMax =
        heaviest->kind == Kind::Max ||
        (heaviest->kind == Kind::Broadcast && std::ranges::all_of(operands, [&](const Dim& d) { return of(d) >= 1; }));
    const bool anyWillDo = rises ? actsAsMax : heaviest->kind == Kind::Min;
    std::vector<Bound> cases;
    cases.reserve(operands.size());
    for (const Dim& operand : operands) cases.push_back(of(slope * operand + rest));
    return anyWillDo ? std::ranges::max(cases) : std::ranges::min(cases);
  }

  Bound ofQuotient(const Dim& slope, bool rises, const Dim& dividend, const Dim& divisor, const Dim& rest) {
    if (const auto k = divisor.constant()) {
      const Bound scaled = of(slope * (rises ? dividend - (*k - 1) : dividend) + rest * *k);
      return scaled ? Bound(ceilDivide(*scaled, *k)) : std::nullopt;
    }
    if (of(dividend) < 0) return std::nullopt;
    return of(rises ? rest : slope * dividend + rest);
  }

  const Graph& scope_;
  int fuel_ = 200;
};

}  // namespace

Dim withoutOffset(const Dim& dim) { return dim.offset() == INT64_MIN ? Dim::unknown() : dim + -dim.offset(); }

Dim unlessTooWide(const Dim& dim) {
  constexpr size_t kMostOperands = 8;
  for (const Term& term : dim.terms()) {
    const auto isTooWide = [](const AtomPtr& atom) { return atom->operands.size() > kMostOperands; };
    if (std::ranges::any_of(term.factors, isTooWide)) return Dim::unknown();
  }
  return dim;
}

std::optional<int64_t> lowerBound(const Dim& dim, const Graph& scope) { return BoundSearch(scope).of(dim); }

}  // namespace onnxslim
