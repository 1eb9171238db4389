#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/dim.hpp"
#include "onnxslim/cost.hpp"

namespace onnxslim::cost {

/// A polynomial for sums over a whole model. Unlike a Dim it has no size limit, and an unknown term does not erase
/// the others: it makes the sum partial.
class Tally {
 public:
  Tally() = default;
  explicit Tally(const Dim& dim);

  Tally& operator+=(const Tally& other) { return add(other, 1); }
  Tally& operator-=(const Tally& other) { return add(other, -1); }
  friend Tally operator+(Tally a, const Tally& b) { return a += b; }
  friend Tally operator*(const Tally& a, const Tally& b);

  bool isNumber() const { return terms_.empty(); }
  double number() const { return constant_; }
  bool isPartial() const { return partial_; }
  void markPartial() { partial_ = true; }
  /// Whether no coefficient is below that in `other`, which makes it the larger for all sizes.
  bool covers(const Tally& other) const;
  /// Its value if every dim had a moderate size. It serves only to rank tallies.
  double typical() const;

  std::string text() const;
  Count count() const;

 private:
  /// The factors of one term, as sorted text.
  using Factors = std::vector<std::string>;

  Tally& add(const Tally& other, double times);
  void addTerm(const Factors& factors, double coefficient);

  std::map<Factors, double> terms_;
  double constant_ = 0;
  bool partial_ = false;
};

}  // namespace onnxslim::cost
