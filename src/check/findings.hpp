#pragma once

#include "check/noise.hpp"
#include "samples/class_scores.hpp"

namespace onnxslim {

/// How one output is compared.
struct OutputRule {
  std::string name;
  Tolerance tolerance;
  Scores scores = Scores::None;
  /// It depends on random numbers that the two models do not share.
  bool isRandom = false;
  /// It never holds a number, so its type and shape are all that there is to compare.
  bool isAlwaysEmpty = false;
};

/// What a candidate must reach.
struct Criteria {
  std::vector<OutputRule> outputs;
  /// In place of the tolerances.
  std::optional<double> minCosine;
  /// Null until it has been measured.
  const Noise* noise = nullptr;
  /// It may refuse inputs whose axes of one name differ, but not give other numbers for them.
  bool mayNeedEqualNamesakes = false;
};

/// The comparison of one candidate's runs with the samples.
class Findings {
 public:
  /// The samples must outlive this.
  Findings(const std::vector<Sample>& samples, Criteria criteria)
      : samples_(&samples), criteria_(std::move(criteria)), outputs_(criteria_.outputs.size()) {}

  void add(const TrialRuns& trial, RuntimeLevel level);

  /// The first disagreement, or empty.
  const std::string& mismatch() const { return mismatch_; }
  /// The sample and the output of that disagreement, if it was one of results.
  std::optional<std::pair<size_t, size_t>> place() const { return place_; }
  /// Empty if the candidate could not be loaded or run.
  std::vector<OutputCheck> outputs() const;

 private:
  struct Output {
    Difference difference;
    Agreement agreement;
    bool needsNoise = false;
    bool isUnsteady = false;
  };

  void compare(size_t sample, size_t output, const std::vector<Tensor>& actual, RuntimeLevel level);
  void complain(std::string complaint, RuntimeLevel level);

  const std::vector<Sample>* samples_;
  Criteria criteria_;
  std::vector<Output> outputs_;
  std::string mismatch_;
  std::optional<std::pair<size_t, size_t>> place_;
  bool hasRun_ = true;
};

}  // namespace onnxslim
