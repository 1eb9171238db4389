#pragma once

#include "infer/prover.hpp"

namespace onnxslim {

/// A prover that also records what operators demand of their operands.
class Learner : public Prover {
 public:
  /// Counts each new assumption in `assumptionCount`. Without it nothing is recorded: a node that is only proposed
  /// proves nothing.
  Learner(Graph& scope, size_t* assumptionCount) : Prover(scope), assumptionCount_(assumptionCount) {}

  void assumeEqual(const Dim& a, const Dim& b);
  /// The same, but `dim` is the one to be replaced, if it is a symbol. That keeps the bounds of the parts of `value`.
  void define(const Dim& dim, const Dim& value);
  void assumeAtLeast(const Dim& dim, int64_t least);
  /// The result of broadcasting two dims, in a run where that succeeds.
  Dim assumeBroadcast(const Dim& a, const Dim& b);

 private:
  bool substitute(const Dim& difference);
  bool equateFactors(const Dim& difference);
  void record(const Dim& atom, const Dim& value);
  void assumePartsAtLeast(const Term& term, int64_t least);
  /// Learns that a symbol is positive if `fails` holds for the two dims when it is 0.
  void ruleOutZeros(const Dim& a, const Dim& b, const std::function<bool(const Dim&, const Dim&)>& fails);
  void noteAssumption();

  size_t* assumptionCount_;
};

}  // namespace onnxslim
