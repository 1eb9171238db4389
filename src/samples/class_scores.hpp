#pragma once

#include "ir/graph.hpp"

// Outputs whose last axis holds a score for each class or token.
namespace onnxslim {

enum class Scores : uint8_t { None, Logits, Probabilities };

/// Logits come from a LogSoftmax, or from a last layer of weights; probabilities from a Softmax.
/// The output's model must have been inferred.
Scores scoresIn(const Value& output);

/// Sums over the rows of such an output.
struct Agreement {
  uint64_t rows = 0;
  uint64_t rowsWithSameBest = 0;
  /// Of the actual distribution from the expected one, in nats.
  double divergence = 0;

  /// Passes over tensors of different shapes, and rows that are no distribution.
  void add(const Tensor& expected, const Tensor& actual, Scores scores);
  /// Overwrites both rows.
  void addRow(std::span<double> expected, std::span<double> actual, Scores scores);
};

}  // namespace onnxslim
