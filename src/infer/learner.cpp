#include "infer/learner.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "infer/bounds.hpp"

namespace onnxslim {
namespace {

using Kind = Atom::Kind;
using Symbols = std::map<uint32_t, AtomPtr>;

Symbols symbolsOf(std::initializer_list<Dim> dims) {
  Symbols symbols;
  for (const Dim& dim : dims) dim.forEachSymbol([&](const AtomPtr& symbol) { symbols.emplace(symbol->id, symbol); });
  return symbols;
}

int64_t commonFactor(const Dim& dim) {
  int64_t common = 0;
  for (const Term& term : dim.terms()) common = std::gcd(common, term.coefficient);
  return common;
}

}  // namespace

void Learner::noteAssumption() {
  ++*assumptionCount_;
  // New tables, since clearing one takes as long as it was ever large.
  Assumptions& assumptions = scope().assumptions;
  assumptions.resolved = decltype(assumptions.resolved)();
  assumptions.lowest = decltype(assumptions.lowest)();
}

void Learner::assumeAtLeast(const Dim& dim, int64_t least) {
  if (assumptionCount_ == nullptr || dim.terms().empty()) return;
  const Dim resolved = resolve(dim);
  const auto shifted = (Dim(least) - resolved.offset()).constant();
  if (resolved.terms().empty() || !shifted || lowest(resolved) >= least) return;
  const int64_t common = commonFactor(resolved);
  const Dim core = divideExactly(withoutOffset(resolved), common).value_or(Dim::unknown());
  if (!core.isKnown()) return;
  const int64_t bound = ceilDivide(*shifted, common);
  auto& atLeast = scope().assumptions.atLeast;
  if (const auto known = atLeast.find(withoutOffset(resolved)); known != atLeast.end() && known->second >= *shifted)
    return;
  atLeast[withoutOffset(resolved)] = *shifted;
  int64_t& coreBound = atLeast.try_emplace(core, bound).first->second;
  coreBound = std::max(coreBound, bound);
  noteAssumption();
  if (core.terms().size() == 1 && core.terms()[0].coefficient == 1) assumePartsAtLeast(core.terms()[0], bound);
}

void Learner::assumePartsAtLeast(const Term& term, int64_t least) {
  if (term.factors.size() > 1) {
    for (const AtomPtr& factor : term.factors) {
      if (least >= 1 && atLeast(Dim::of(factor), 0)) assumeAtLeast(Dim::of(factor), 1);
    }
    return;
  }
  const Atom& atom = *term.factors[0];
  if (atom.kind == Kind::FloorDiv) return assumeAtLeast(atom.operands[0] - atom.operands[1] * least, 0);
  const auto canReach = [&](const Dim& operand) { return !atLeast(least, operand + 1); };
  for (const Dim& operand : atom.operands) {
    if (atom.kind == Kind::Min) assumeAtLeast(operand, least);
    if (atom.kind == Kind::Broadcast && least >= 1) assumeAtLeast(operand, 1);
    if (atom.kind == Kind::Max && canReach(operand) && std::ranges::count_if(atom.operands, canReach) == 1) {
      assumeAtLeast(operand, least);
    }
  }
}

void Learner::ruleOutZeros(const Dim& a, const Dim& b, const std::function<bool(const Dim&, const Dim&)>& fails) {
  for (const auto& [id, symbol] : symbolsOf({a, b})) {
    const Dim dim = Dim::of(symbol);
    if (!atLeast(dim, 1) && fails(withZero(a, *symbol), withZero(b, *symbol))) assumeAtLeast(dim, 1);
  }
}

void Learner::assumeEqual(const Dim& a, const Dim& b) {
  if (assumptionCount_ == nullptr || a == b || (resolve(a) - resolve(b)).terms().empty()) return;
  if (differs(resolve(a), resolve(b))) return;  // the node always fails, and anything would follow from that
  ruleOutZeros(resolve(a), resolve(b), [this](const Dim& x, const Dim& y) { return differs(x, y); });
  Dim difference = resolve(a) - resolve(b);
  if (difference.terms().empty()) return;
  for (const AtomPtr& factor : std::vector(difference.terms()[0].factors)) {
    const auto reduced = atLeast(Dim::of(factor), 1) ? divideExactly(difference, Dim::of(factor)) : std::nullopt;
    if (reduced) difference = *reduced;
  }
  if (difference.terms().empty()) return;
  difference = divideExactly(difference, commonFactor(difference)).value_or(difference);
  if (substitute(difference) || equateFactors(difference)) return;
  assumeAtLeast(difference, 0);
  assumeAtLeast(-difference, 0);
}

void Learner::define(const Dim& dim, const Dim& value) {
  const Dim symbol = resolve(dim);
  const Dim resolved = resolve(value);
  const auto atom = symbol.asAtom();
  const bool isFree = atom != nullptr && atom->kind == Kind::Symbol && !symbolsOf({resolved}).contains(atom->id);
  if (assumptionCount_ == nullptr || !isFree || !resolved.isKnown()) return assumeEqual(dim, value);
  record(symbol, resolved);
}

/// Solves `difference = 0` for the newest symbol, or for a choice among operands that something lighter can replace.
bool Learner::substitute(const Dim& difference) {
  const uint32_t newest = symbolsOf({difference}).rbegin()->first;
  // NOLINTNEXTLINE(readability-use-anyofallof): the loop records what it finds
  for (const Term& term : difference.terms()) {
    if (term.factors.size() != 1 || std::abs(term.coefficient) != 1) continue;
    const Atom& atom = *term.factors[0];
    const Dim value = (Dim::of(term) - difference) * term.coefficient;
    const bool solves = atom.kind == Kind::Symbol ? atom.id == newest && !symbolsOf({value}).contains(newest)
                                                  : atom.kind != Kind::FloorDiv && weightOf(value) <= atom.weight - 1;
    if (!solves || !value.isKnown()) continue;
    record(Dim::of(term.factors[0]), value);
    return true;
  }
  return false;
}

/// Two equal products of positive factors, where those of one are at least those of the other, have equal factors. That
/// is how a Reshape to the queries' sizes shows that a mask has not enlarged them.
bool Learner::equateFactors(const Dim& difference) {
  const auto terms = difference.terms();
  if (terms.size() != 2 || difference.offset() != 0 || terms[0].coefficient != -terms[1].coefficient ||
      terms[0].factors.size() != terms[1].factors.size() || terms[0].factors.size() < 2) {
    return false;
  }
  for (const size_t side : {0UL, 1UL}) {
    std::vector<AtomPtr> larger = terms[side].factors;
    std::vector<std::pair<Dim, Dim>> pairs;
    for (const AtomPtr& factor : terms[1 - side].factors) {
      const Dim small = Dim::of(factor);
      // A broadcast that is not 0 is at least each of its operands.
      const auto covers = [&](const AtomPtr& atom) {
        return std::ranges::count(operandsOf(Dim::of(atom), Kind::Broadcast), small) > 0;
      };
      const auto large = std::ranges::find_if(larger, covers);
      if (large == larger.end() || !atLeast(small, 1)) break;
      pairs.emplace_back(Dim::of(*large), small);
      larger.erase(large);
    }
    if (!larger.empty()) continue;
    for (const auto& [large, small] : pairs) assumeEqual(large, small);
    return true;
  }
  return false;
}

void Learner::record(const Dim& atom, const Dim& value) {
  const auto least = lowest(atom);
  if (!scope().assumptions.equalTo.emplace(atom, value).second) return;
  noteAssumption();
  if (least) assumeAtLeast(value, *least);
  const Atom& choice = *atom.asAtom();
  for (const Dim& operand : choice.operands) {
    if (choice.kind == Kind::Min) assumeAtLeast(operand - value, 0);
    if (choice.kind == Kind::Max) assumeAtLeast(value - operand, 0);
    if (choice.kind == Kind::Broadcast && choice.operands.size() > 2) assumeEqual(broadcast(value, operand), value);
  }
}

Dim Learner::assumeBroadcast(const Dim& a, const Dim& b) {
  if (a == 1 || a == b) return b;
  if (b == 1) return a;
  if (!a.isKnown() || !b.isKnown()) {
    const Dim& known = a.isKnown() ? a : b;
    return atLeast(known, 2) ? known : Dim::unknown();
  }
  if (assumptionCount_ == nullptr) return unlessTooWide(broadcast(a, b));
  if (equal(a, b)) return a;
  const auto isNotOne = [this](const Dim& dim) { return differs(dim, 1); };
  ruleOutZeros(resolve(a), resolve(b),
               [&](const Dim& x, const Dim& y) { return isNotOne(x) && isNotOne(y) && differs(x, y); });
  // A dim that is cut to a limit above 1 meets itself only if nothing was cut.
  const auto isCutFrom = [&](const Dim& cut, const Dim& whole) {
    return std::ranges::all_of(operandsOf(cut, Kind::Min),
                               [&](const Dim& limit) { return limit == whole || atLeast(limit, 2); }) &&
           atLeast(whole, cut);
  };
  if ((isNotOne(a) && isNotOne(b)) || isCutFrom(resolve(a), resolve(b)) || isCutFrom(resolve(b), resolve(a)))
    assumeEqual(a, b);
  return unlessTooWide(broadcast(a, b));
}

}  // namespace onnxslim
