#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnxslim {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

/// A coefficient times a product of atoms, which are sorted.
struct Term {
  int64_t coefficient = 0;
  std::vector<AtomPtr> factors;
};

/// An integer as a canonical polynomial over symbols and a few opaque functions of them.
/// A result that overflows or grows too large is `unknown`, and so is anything computed from it.
class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor): numbers are dims

  static Dim unknown();
  /// A size: never negative. `name` is the model's name for it, or empty.
  static Dim symbol(uint32_t id, std::string name = {});
  static Dim of(const AtomPtr& atom);
  static Dim of(const Term& term);

  bool isKnown() const { return known_; }
  bool isConstant() const { return known_ && !terms_; }
  std::optional<int64_t> constant() const { return isConstant() ? std::optional(constant_) : std::nullopt; }
  /// The part that no atom multiplies.
  int64_t offset() const { return constant_; }
  /// The other parts, highest first.
  std::span<const Term> terms() const;
  /// The atom, if this is exactly one.
  const Atom* asAtom() const;
  /// Calls `visit` on every symbol, also those inside other atoms.
  void forEachSymbol(const std::function<void(const AtomPtr&)>& visit) const;
  /// Rebuilds the polynomial with `replace(atom)` for each of its own atoms.
  Dim mapAtoms(const std::function<Dim(const AtomPtr&)>& replace) const;

  uint64_t hash() const;
  std::string toString() const;

  /// Provably equal. As with NaN, an unknown dim equals nothing, so `!=` never proves a difference.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

 private:
  struct Terms;
  static Dim fromTerms(std::vector<Term> terms, int64_t constant);

  std::shared_ptr<const Terms> terms_;
  int64_t constant_ = 0;
  bool known_ = true;
};

struct Atom {
  enum class Kind : uint8_t { Symbol, FloorDiv, Min, Max, Broadcast };

  Kind kind = Kind::Symbol;
  uint32_t id = 0;  // of a symbol
  std::string name;
  std::vector<Dim> operands;
  uint64_t hash = 0;
  size_t weight = 1;  // atoms in the whole expression tree
};

/// A total order that is the same in every run.
std::strong_ordering compare(const Dim& a, const Dim& b);

/// The polynomial q with a = q * b, if there is one.
std::optional<Dim> divideExactly(const Dim& a, const Dim& b);
/// Rounds down. The divisor is taken to be positive.
Dim floorDiv(const Dim& a, const Dim& b);
inline Dim ceilDiv(const Dim& a, const Dim& b) { return floorDiv(a + b - 1, b); }
inline Dim floorMod(const Dim& a, const Dim& b) { return a - b * floorDiv(a, b); }
/// Min, Max or Broadcast of the operands, simplified only where no bounds are needed: see Prover for more.
Dim combine(Atom::Kind kind, std::vector<Dim> operands);

using Shape = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
/// The numbers, if all dims are constant.
std::optional<std::vector<int64_t>> constants(std::span<const Dim> dims);

struct DimHash {
  size_t operator()(const Dim& dim) const { return dim.hash(); }
  size_t operator()(const Shape& dims) const;
};

}  // namespace onnxslim
