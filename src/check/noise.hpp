#pragma once

#include "check/difference.hpp"
#include "check/trial_runs.hpp"

namespace onnxslim {

/// How far a model's outputs move under changes that mean nothing.
class Noise {
 public:
  /// The samples with the last bit of each float input moved. Empty if there is no such input.
  static std::vector<Sample> nudged(const Samples& samples);

  /// `nudged` and `optimized` are the model's runs on those inputs, and at the runtime's default level.
  /// `usual` holds each output's tolerance. With `isStrict`, nothing counts as noise.
  Noise(const std::vector<Sample>& samples, const TrialRuns& nudged, const TrialRuns& optimized,
        const std::vector<Tolerance>& usual, bool isStrict);

  /// The largest move of an output over all samples.
  const Difference& of(size_t output) const { return moves_[output]; }
  /// Whether a difference in this output is within a small multiple of the noise.
  bool explains(size_t output, const Difference& difference) const;

  /// Whether the model runs this sample at this level.
  bool runs(size_t sample, RuntimeLevel level) const;
  /// False where the model's own integers, shapes or NaNs change, and where the optimizations give it other results.
  bool isSteady(size_t sample, size_t output, RuntimeLevel level) const;
  /// What the runtime's optimizations do to the model, as in "does not load". Empty if they only add noise.
  const std::string& harmOfOptimizations() const { return harm_; }

 private:
  void addNudged(const std::vector<Sample>& samples, const TrialRuns& nudged);
  void addOptimized(const std::vector<Sample>& samples, const TrialRuns& optimized, const std::vector<Tolerance>& usual,
                    bool isStrict);

  using Place = std::pair<size_t, size_t>;

  std::vector<Difference> moves_;
  std::set<Place> unsteady_;
  std::set<Place> unsteadyIfOptimized_;
  std::set<size_t> failingIfOptimized_;
  std::string harm_;
};

}  // namespace onnxslim
