#include "ir/dim.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "support/checked.hpp"

namespace onnxslim {

struct Dim::Terms {
  std::vector<Term> list;
  uint64_t hash = 0;
};

namespace {

constexpr size_t kHeaviest = 96;
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

std::strong_ordering compareAtoms(const AtomPtr& a, const AtomPtr& b) {
  if (a == b) return std::strong_ordering::equal;
  if (const auto order = std::tie(a->kind, a->id, a->hash) <=> std::tie(b->kind, b->id, b->hash); order != 0)
    return order;
  return std::lexicographical_compare_three_way(a->operands.begin(), a->operands.end(), b->operands.begin(),
                                                b->operands.end(), compare);
}

bool atomBefore(const AtomPtr& a, const AtomPtr& b) { return compareAtoms(a, b) < 0; }

/// Higher degree first. Multiplication keeps this order, which long division needs.
std::strong_ordering compareFactors(const Term& a, const Term& b) {
  if (const auto order = b.factors.size() <=> a.factors.size(); order != 0) return order;
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
                                                compareAtoms);
}

size_t weightOf(std::span<const Term> terms) {
  size_t weight = 0;
  for (const Term& term : terms) {
    for (const AtomPtr& atom : term.factors) weight += atom->weight;
  }
  return weight;
}

Dim opaque(Atom atom) {
  atom.hash = mixHash(static_cast<uint64_t>(atom.kind), atom.id);
  for (const Dim& operand : atom.operands) {
    if (!operand.isKnown()) return Dim::unknown();
    atom.hash = mixHash(atom.hash, operand.hash());
    atom.weight += weightOf(operand.terms());
  }
  return Dim::of(std::make_shared<const Atom>(std::move(atom)));
}

Term leadingTerm(const Dim& dim) { return dim.terms().empty() ? Term{dim.offset(), {}} : dim.terms().front(); }

std::vector<Term> allTerms(const Dim& dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.offset() != 0) terms.push_back({dim.offset(), {}});
  return terms;
}

Dim floorDivByConstant(const Dim& a, int64_t divisor) {
  Dim whole = floorDivide(a.offset(), divisor);
  int64_t remainder = a.offset() % divisor + (a.offset() % divisor < 0 ? divisor : 0);
  Dim rest;
  int64_t common = divisor;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole = whole + Dim::of(Term{term.coefficient / divisor, term.factors});
    } else {
      rest = rest + Dim::of(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  if (rest.isConstant()) return whole;
  rest = divideExactly(rest, common).value_or(Dim::unknown());
  remainder /= common;
  divisor /= common;
  if (leadingTerm(rest).coefficient < 0) return whole - floorDiv(-rest - remainder + (divisor - 1), divisor);
  if (const Atom* inner = rest.asAtom(); inner != nullptr && inner->kind == Atom::Kind::FloorDiv) {
    const Dim& innerDivisor = inner->operands[1];
    return whole + floorDiv(inner->operands[0] + innerDivisor * remainder, innerDivisor * divisor);
  }
  return whole + opaque(Atom{.kind = Atom::Kind::FloorDiv, .operands = {rest + remainder, divisor}});
}

/// The latest results of one operation. Every layer of a model asks for the same few.
/// Atoms are told apart by address, because equal symbols of two models may differ in their names.
template <typename Result>
class RecentResults {
 public:
  template <typename Compute>
  Result get(const Dim& a, const Dim& b, const Compute& compute) {
    const auto isSame = [](const Dim& x, const Dim& y) {
      return x.offset() == y.offset() && std::ranges::equal(x.terms(), y.terms(), [](const Term& s, const Term& t) {
               return s.coefficient == t.coefficient && s.factors == t.factors;
             });
    };
    std::optional<Entry>& entry = entries_.at(mixHash(a.hash(), b.hash()) % entries_.size());
    if (!entry || !isSame(entry->a, a) || !isSame(entry->b, b)) entry = Entry{a, b, compute()};
    return entry->result;
  }

 private:
  struct Entry {
    Dim a;
    Dim b;
    Result result;
  };

  std::vector<std::optional<Entry>> entries_ = std::vector<std::optional<Entry>>(1024);
};

std::optional<std::vector<Term>> multiplyOut(const Dim& a, const Dim& b) {
  std::vector<Term> terms;
  const std::vector<Term> rightTerms = allTerms(b);
  for (const Term& left : allTerms(a)) {
    for (const Term& right : rightTerms) {
      const auto coefficient = checkedMul(left.coefficient, right.coefficient);
      if (!coefficient) return std::nullopt;
      Term& term = terms.emplace_back(Term{*coefficient, {}});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), atomBefore);
    }
  }
  return terms;
}

std::optional<Dim> longDivision(const Dim& a, const Dim& b) {
  const Term divisor = leadingTerm(b);
  Dim quotient;
  for (Dim rest = a; rest != 0;) {
    const Term lead = leadingTerm(rest);
    if (!rest.isKnown() || !quotient.isKnown() || lead.coefficient == kLowest ||
        lead.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(lead.factors, divisor.factors, atomBefore)) {
      return std::nullopt;
    }
    Term step{lead.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(lead.factors, divisor.factors, std::back_inserter(step.factors), atomBefore);
    quotient = quotient + Dim::of(step);
    rest = rest - Dim::of(step) * b;
  }
  return quotient.isKnown() ? std::optional(quotient) : std::nullopt;
}

std::string describe(const Atom& atom) {
  constexpr std::array<const char*, 5> kNames{"", "floordiv", "min", "max", "broadcast"};
  if (atom.kind == Atom::Kind::Symbol) return atom.name.empty() ? "s" + std::to_string(atom.id) : atom.name;
  std::string text = kNames.at(static_cast<size_t>(atom.kind));
  for (const Dim& operand : atom.operands) text += (&operand == atom.operands.data() ? "(" : ", ") + operand.toString();
  return text + ")";
}

}  // namespace

Dim Dim::unknown() {
  Dim dim;
  dim.known_ = false;
  return dim;
}

Dim Dim::symbol(uint32_t id, std::string name) { return opaque(Atom{.id = id, .name = std::move(name)}); }
Dim Dim::of(const AtomPtr& atom) { return of(Term{1, {atom}}); }
Dim Dim::of(const Term& term) { return fromTerms({term}, 0); }

Dim Dim::fromTerms(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compareFactors(a, b) < 0; });
  Terms merged;
  for (Term& term : terms) {
    const bool repeats = !merged.list.empty() && compareFactors(merged.list.back(), term) == 0;
    if (!repeats && !term.factors.empty()) {
      merged.list.push_back(std::move(term));
      continue;
    }
    int64_t& total = repeats ? merged.list.back().coefficient : constant;
    const auto sum = checkedAdd(total, term.coefficient);
    if (!sum) return unknown();
    total = *sum;
  }
  std::erase_if(merged.list, [](const Term& term) { return term.coefficient == 0; });
  if (weightOf(merged.list) > kHeaviest) return unknown();
  for (const Term& term : merged.list) {
    if (term.coefficient == kLowest) return unknown();  // so that every coefficient can be negated
    merged.hash = mixHash(merged.hash, static_cast<uint64_t>(term.coefficient));
    for (const AtomPtr& atom : term.factors) merged.hash = mixHash(merged.hash, atom->hash);
  }
  Dim dim(constant);
  if (!merged.list.empty()) dim.terms_ = std::make_shared<const Terms>(std::move(merged));
  return dim;
}

std::span<const Term> Dim::terms() const { return terms_ ? std::span(terms_->list) : std::span<const Term>(); }

const Atom* Dim::asAtom() const {
  const auto list = terms();
  const bool single = constant_ == 0 && list.size() == 1 && list[0].coefficient == 1 && list[0].factors.size() == 1;
  return single ? list[0].factors[0].get() : nullptr;
}

void Dim::forEachSymbol(const std::function<void(const AtomPtr&)>& visit) const {
  for (const Term& term : terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind == Atom::Kind::Symbol) visit(atom);
      for (const Dim& operand : atom->operands) operand.forEachSymbol(visit);
    }
  }
}

Dim Dim::mapAtoms(const std::function<Dim(const AtomPtr&)>& replace) const {
  if (!terms_) return *this;
  Dim sum = constant_;
  for (const Term& term : terms()) {
    Dim part = term.coefficient;
    for (const AtomPtr& atom : term.factors) part = part * replace(atom);
    sum = sum + part;
  }
  return sum;
}

uint64_t Dim::hash() const { return mixHash(terms_ ? terms_->hash : 0, static_cast<uint64_t>(constant_)); }

std::string Dim::toString() const {
  if (!known_) return "?";
  std::string text;
  for (const Term& term : allTerms(*this)) {
    std::string part = term.coefficient == 1 && !term.factors.empty() ? "" : std::to_string(term.coefficient);
    for (const AtomPtr& atom : term.factors) part += (part.empty() ? "" : "*") + describe(*atom);
    text += (text.empty() ? "" : " + ") + part;
  }
  return text.empty() ? "0" : text;
}

bool operator==(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_ || a.constant_ != b.constant_) return false;
  return a.terms_ == b.terms_ || (a.hash() == b.hash() && compare(a, b) == 0);
}

Dim operator+(const Dim& a, const Dim& b) {
  const auto constant = checkedAdd(a.constant_, b.constant_);
  if (!a.known_ || !b.known_ || !constant) return Dim::unknown();
  if (!a.terms_ || !b.terms_) {
    Dim sum = a.terms_ ? a : b;
    sum.constant_ = *constant;
    return sum;
  }
  std::vector<Term> terms = a.terms_->list;
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Dim::fromTerms(std::move(terms), *constant);
}

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return Dim::unknown();
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (!a.terms_ && !b.terms_) {
    const auto constant = checkedMul(a.constant_, b.constant_);
    return constant ? Dim(*constant) : Dim::unknown();
  }
  thread_local RecentResults<Dim> recent;
  return recent.get(a, b, [&] {
    auto terms = multiplyOut(a, b);
    return terms ? Dim::fromTerms(std::move(*terms), 0) : Dim::unknown();
  });
}

std::strong_ordering compare(const Dim& a, const Dim& b) {
  const auto order = std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(), [](const Term& x, const Term& y) {
        const auto factors = compareFactors(x, y);
        return factors != 0 ? factors : x.coefficient <=> y.coefficient;
      });
  return order != 0 ? order : std::pair(a.offset(), a.isKnown()) <=> std::pair(b.offset(), b.isKnown());
}

std::optional<Dim> divideExactly(const Dim& a, const Dim& b) {
  if (!a.isKnown() || !b.isKnown() || b == 0) return std::nullopt;
  if (b == 1) return a;
  thread_local RecentResults<std::optional<Dim>> recent;
  return recent.get(a, b, [&] { return longDivision(a, b); });
}

Dim floorDiv(const Dim& a, const Dim& b) {
  if (!a.isKnown() || !b.isKnown()) return Dim::unknown();
  if (const auto divisor = b.constant()) return *divisor > 0 ? floorDivByConstant(a, *divisor) : Dim::unknown();
  if (const auto quotient = divideExactly(a, b)) return *quotient;
  if (b.terms().size() == 1 && b.offset() == 0) {
    for (const AtomPtr& atom : b.terms()[0].factors) {
      // A size in a positive product is itself positive, so it cancels.
      const auto reduced = atom->kind == Atom::Kind::Symbol ? divideExactly(a, Dim::of(atom)) : std::nullopt;
      if (reduced) return floorDiv(*reduced, divideExactly(b, Dim::of(atom)).value_or(Dim::unknown()));
    }
  }
  return opaque(Atom{.kind = Atom::Kind::FloorDiv, .operands = {a, b}});
}

Dim combine(Atom::Kind kind, std::vector<Dim> operands) {
  std::vector<Dim> flat;
  for (Dim& operand : operands) {
    if (!operand.isKnown()) return Dim::unknown();
    if (const Atom* atom = operand.asAtom(); atom != nullptr && atom->kind == kind) {
      flat.insert(flat.end(), atom->operands.begin(), atom->operands.end());
    } else if (kind != Atom::Kind::Broadcast || operand != 1) {
      flat.push_back(std::move(operand));
    }
  }
  std::ranges::sort(flat, [](const Dim& a, const Dim& b) { return compare(a, b) < 0; });
  flat.erase(std::ranges::unique(flat).begin(), flat.end());
  if (flat.size() < 2) return flat.empty() ? Dim(1) : flat[0];
  return opaque(Atom{.kind = kind, .operands = std::move(flat)});
}

Dim product(std::span<const Dim> dims) { return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies()); }

std::optional<Ints> constants(std::span<const Dim> dims) {
  Ints numbers;
  for (const Dim& dim : dims) {
    if (!dim.isConstant()) return std::nullopt;
    numbers.push_back(dim.offset());
  }
  return numbers;
}

size_t DimHash::operator()(const Shape& dims) const {
  uint64_t hash = dims.size();
  for (const Dim& dim : dims) hash = mixHash(hash, dim.hash());
  return hash;
}

}  // namespace onnxslim
