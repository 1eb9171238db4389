#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// Reasons about dims under what one graph, and the graphs around it, assume. `false` always means "not proven".
class Prover {
 public:
  explicit Prover(Graph& scope) : scope_(&scope) {}

  /// The simplest form that the assumptions allow.
  Dim resolve(const Dim& dim) const;
  Shape resolve(Shape dims) const;

  bool equal(const Dim& a, const Dim& b) const { return a == b || resolve(a) == resolve(b); }
  bool equal(std::span<const Dim> a, std::span<const Dim> b) const;
  bool sameShape(const Value& a, const Value& b) const;
  bool atLeast(const Dim& a, const Dim& b) const;
  bool differs(const Dim& a, const Dim& b) const { return atLeast(a, b + 1) || atLeast(b, a + 1); }
  /// Whether `b` is 0 in every run in which `a` is.
  bool zeroImplies(const Dim& a, const Dim& b) const;
  /// Whether broadcasting `operand` against `shape` gives `shape`.
  bool broadcastsInto(std::span<const Dim> operand, std::span<const Dim> shape) const;

  Dim min(const Dim& a, const Dim& b) const { return resolve(combine(Atom::Kind::Min, {a, b})); }
  Dim max(const Dim& a, const Dim& b) const { return resolve(combine(Atom::Kind::Max, {a, b})); }
  Dim broadcast(const Dim& a, const Dim& b) const { return resolve(combine(Atom::Kind::Broadcast, {a, b})); }

  /// A lower bound of a resolved dim.
  std::optional<int64_t> lowest(const Dim& dim) const;
  /// A resolved dim in a run where `symbol` is 0.
  Dim withZero(const Dim& dim, const Atom& symbol) const;

  Graph& scope() const { return *scope_; }

 private:
  Dim resolve(const Dim& dim, int& fuel) const;
  Dim simplify(Atom::Kind kind, std::vector<Dim> operands) const;
  bool isRedundant(Atom::Kind kind, const Dim& operand, const Dim& other) const;
  bool isNonNegative(const Dim& resolved) const { return lowest(resolved).value_or(-1) >= 0; }

  Graph* scope_;
};

/// The operands of `dim` if it is one atom of this kind, else `dim` alone.
std::span<const Dim> operandsOf(const Dim& dim, Atom::Kind kind);

/// How many atoms the expression holds.
size_t weightOf(const Dim& dim);

}  // namespace onnxslim
