#include "cost/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace onnxslim::cost {
namespace {

std::string describe(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) {
    return atom.name.find_first_of(" +-*/^") == std::string::npos ? atom.name : "(" + atom.name + ")";
  }
  if (atom.kind == Atom::Kind::FloorDiv) {
    const auto operand = [](const Dim& dim) {
      const std::string text = Tally(dim).text();
      return dim.isConstant() || dim.asAtom() != nullptr ? text : "(" + text + ")";
    };
    return "floor(" + operand(atom.operands[0]) + "/" + operand(atom.operands[1]) + ")";
  }
  // Sizes that broadcast give the largest of them, unless one is 0.
  std::string text = atom.kind == Atom::Kind::Min ? "min(" : "max(";
  for (const Dim& operand : atom.operands)
    text += (&operand == atom.operands.data() ? "" : ", ") + Tally(operand).text();
  return text + ")";
}

void appendTerm(std::string& text, const std::vector<std::string>& factors, double coefficient) {
  text += text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
  std::string term = std::abs(coefficient) == 1 && !factors.empty() ? "" : fmt::format("{:.0f}", std::abs(coefficient));
  for (auto factor = factors.begin(); factor != factors.end();) {
    const auto next = std::upper_bound(factor, factors.end(), *factor);
    term += (term.empty() ? "" : "*") + *factor + (next - factor > 1 ? fmt::format("^{}", next - factor) : "");
    factor = next;
  }
  text += term;
}

}  // namespace

Tally::Tally(const Dim& dim) : constant_(static_cast<double>(dim.offset())), partial_(!dim.isKnown()) {
  for (const Term& term : dim.terms()) {
    Factors factors;
    for (const AtomPtr& atom : term.factors) factors.push_back(describe(*atom));
    std::ranges::sort(factors);
    addTerm(factors, static_cast<double>(term.coefficient));
  }
}

void Tally::addTerm(const Factors& factors, double coefficient) {
  if (coefficient == 0) return;
  const auto term = terms_.try_emplace(factors, 0).first;
  term->second += coefficient;
  if (term->second == 0) terms_.erase(term);
}

Tally& Tally::add(const Tally& other, double times) {
  for (const auto& [factors, coefficient] : other.terms_) addTerm(factors, coefficient * times);
  constant_ += other.constant_ * times;
  partial_ |= other.partial_;
  return *this;
}

Tally operator*(const Tally& a, const Tally& b) {
  Tally product;
  product.add(a, b.constant_);
  for (const auto& [right, times] : b.terms_) {
    product.addTerm(right, a.constant_ * times);
    for (const auto& [left, coefficient] : a.terms_) {
      Tally::Factors factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      product.addTerm(factors, coefficient * times);
    }
  }
  const auto isZero = [](const Tally& tally) { return tally.isNumber() && tally.constant_ == 0 && !tally.partial_; };
  product.partial_ = (a.partial_ && !isZero(b)) || (b.partial_ && !isZero(a));
  return product;
}

bool Tally::covers(const Tally& other) const {
  const auto coefficient = [](const Tally& tally, const Factors& factors) {
    const auto term = tally.terms_.find(factors);
    return term != tally.terms_.end() ? term->second : 0;
  };
  const auto holds = [&](const auto& term) { return coefficient(*this, term.first) >= coefficient(other, term.first); };
  return constant_ >= other.constant_ && std::ranges::all_of(other.terms_, holds) && std::ranges::all_of(terms_, holds);
}

double Tally::typical() const {
  constexpr double kMiddlingSize = 32;
  double sum = constant_;
  for (const auto& [factors, coefficient] : terms_) sum += coefficient * std::pow(kMiddlingSize, factors.size());
  return sum;
}

std::string Tally::text() const {
  std::vector<const std::pair<const Factors, double>*> terms;
  for (const auto& term : terms_) terms.push_back(&term);
  std::ranges::stable_sort(terms, std::greater(), [](const auto* term) { return term->first.size(); });
  std::string text;
  for (const auto* term : terms) appendTerm(text, term->first, term->second);
  if (constant_ != 0 || text.empty()) appendTerm(text, {}, constant_);
  return text;
}

Count Tally::count() const {
  if (!isNumber()) return {0, text(), partial_};
  if (constant_ < 0x1p64) return {static_cast<uint64_t>(std::max(constant_, 0.0)), {}, partial_};
  return {UINT64_MAX, {}, true};
}

}  // namespace onnxslim::cost
