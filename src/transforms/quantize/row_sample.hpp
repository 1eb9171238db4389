#pragma once

#include <random>

#include "transforms/quantize/weights.hpp"

namespace onnxslim::quantize {

/// A few thousand of the vectors that one reader multiplies its weight by, drawn evenly from all samples. For a
/// convolution, those are windows of its input. They lie in a scratch file.
class RowSample {
 public:
  /// Both must outlive this.
  RowSample(const Weight& weight, const Node& reader);

  /// `positions` says which rows of a product's input count, or is empty if all do.
  void add(const Tensor& input, const std::vector<bool>& positions, int64_t samplesLeft);

  /// A matrix for each sample.
  const std::vector<Tensor>& parts() const { return parts_; }

 private:
  Tensor rowsOf(const Tensor& input, const std::vector<bool>& positions, int64_t most) const;
  Tensor windowsOf(const Tensor& input, int64_t most);

  const Weight* weight_;
  const Node* reader_;
  int64_t room_;
  std::vector<Tensor> parts_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): every run must give the same model
};

}  // namespace onnxslim::quantize
