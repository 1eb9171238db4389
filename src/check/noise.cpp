#include "check/noise.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace onnxslim {
namespace {

constexpr double kNoiseMultiple = 4;
/// Optimizations that move an output by more than this share have changed its meaning, unless a last bit does so too.
constexpr double kLargestMoveOfNoise = 0.1;

/// Whole numbers stay, since they may be masks, sizes or counts.
std::optional<Tensor> withLastBitsMoved(const Tensor& tensor, std::mt19937& random) {
  if (!isFloat(tensor.type()) || bitsOf(tensor.type()) < 16) return std::nullopt;
  std::vector<double> numbers = tensor.numbers();
  // A model that reads doubles mostly computes in float32 too.
  const double step = std::max(epsilonOf(tensor.type()), epsilonOf(DataType::Float));
  bool hasMoved = false;
  for (double& number : numbers) {
    if (!std::isfinite(number) || number == std::round(number)) continue;
    number *= random() % 2 == 0 ? 1 + step : 1 - step;
    hasMoved = true;
  }
  return hasMoved ? std::optional(Tensor::ofNumbers(tensor.type(), tensor.dims(), numbers)) : std::nullopt;
}

/// Whether two results differ only in the size of their floats.
bool isGradual(const std::vector<Tensor>& expected, const Difference& difference) {
  const bool holdsFloats = std::ranges::all_of(expected, [](const Tensor& item) { return isFloat(item.type()); });
  return std::isfinite(difference.absolute) && (holdsFloats || difference.absolute == 0);
}

}  // namespace

std::vector<Sample> Noise::nudged(const Samples& samples) {
  std::mt19937 random(1);
  std::vector<Sample> moved = samples.kept;
  bool hasMoved = false;
  for (Sample& sample : moved) {
    for (auto& [name, tensor] : sample.inputs) {
      const auto other = samples.comparedInputs.contains(name) ? std::nullopt : withLastBitsMoved(tensor, random);
      if (other) tensor = *other;
      hasMoved |= other.has_value();
    }
  }
  return hasMoved ? moved : std::vector<Sample>();
}

Noise::Noise(const std::vector<Sample>& samples, const TrialRuns& nudged, const TrialRuns& optimized,
             const std::vector<Tolerance>& usual, bool isStrict)
    : moves_(usual.size()) {
  if (!isStrict) addNudged(samples, nudged);
  addOptimized(samples, optimized, usual, isStrict);
}

void Noise::addNudged(const std::vector<Sample>& samples, const TrialRuns& nudged) {
  for (size_t sample = 0; sample < nudged.runs.size(); ++sample) {
    const Outputs& outputs = nudged.runs[sample].outputs;
    for (size_t output = 0; output < outputs.size(); ++output) {
      const std::vector<Tensor>& expected = samples[sample].outputs[output];
      const Difference move = differenceOf(expected, outputs[output], {});
      if (isGradual(expected, move)) {
        moves_[output].add(move);
      } else {
        unsteady_.emplace(sample, output);
      }
    }
  }
}

void Noise::addOptimized(const std::vector<Sample>& samples, const TrialRuns& optimized,
                         const std::vector<Tolerance>& usual, bool isStrict) {
  const auto note = [&](const std::string& harm) {
    if (harm_.empty()) harm_ = harm;
  };
  std::vector<Difference> moves = moves_;
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    const bool isLoaded = optimized.refusal.empty();
    if (!isLoaded || !optimized.runs[sample].failure.empty()) {
      note(isLoaded ? "fails on " + describe(samples[sample].inputs) + ": " + optimized.runs[sample].failure
                    : "does not load: " + optimized.refusal);
      failingIfOptimized_.insert(sample);
      continue;
    }
    for (size_t output = 0; output < moves.size(); ++output) {
      const std::vector<Tensor>& expected = samples[sample].outputs[output];
      const Difference move = differenceOf(expected, optimized.runs[sample].outputs[output], usual[output]);
      const bool isSmall = move.overall <= kLargestMoveOfNoise || explains(output, move);
      if (move.complaint.empty() || (!isStrict && isSmall && isGradual(expected, move))) {
        if (!isStrict) moves[output].add(move);
      } else if (!unsteady_.contains({sample, output})) {
        note("gives other results on " + describe(samples[sample].inputs));
        unsteadyIfOptimized_.emplace(sample, output);
      }
    }
  }
  moves_ = std::move(moves);
}

// The largest error alone would let a few unsteady numbers excuse an error in all the others.
bool Noise::explains(size_t output, const Difference& difference) const {
  const Difference& move = moves_[output];
  return difference.relative <= kNoiseMultiple * move.relative && difference.overall <= kNoiseMultiple * move.overall;
}

bool Noise::runs(size_t sample, RuntimeLevel level) const {
  return level == RuntimeLevel::Unoptimized || !failingIfOptimized_.contains(sample);
}

bool Noise::isSteady(size_t sample, size_t output, RuntimeLevel level) const {
  if (!runs(sample, level) || unsteady_.contains({sample, output})) return false;
  return level == RuntimeLevel::Unoptimized || !unsteadyIfOptimized_.contains({sample, output});
}

}  // namespace onnxslim
