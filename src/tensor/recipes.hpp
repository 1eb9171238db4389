#pragma once

#include "tensor/tensor.hpp"

// Tensors that are computed from others while they are read, so that no weight has to be in memory.
namespace onnxslim {

/// Wraps a recipe. Small results and deep stacks of recipes are evaluated at once.
Tensor fromRecipe(DataType type, Ints dims, SourcePtr recipe);

/// The parts must agree in type and in all other dims; the type must fill whole bytes.
Tensor concatenated(const std::vector<Tensor>& parts, size_t axis);

/// The slices of `tensor` at `indices` (in range, not negative) along `axis`, under the shape `dims`.
Tensor gathered(const Tensor& tensor, size_t axis, Ints indices, Ints dims);

/// From one float type to another.
Tensor converted(const Tensor& tensor, DataType type);

/// One factor for each channel of a weight.
struct ChannelFactors {
  std::vector<double> factors;
  int64_t run = 1;     // neighboring elements that share a factor
  int64_t groups = 1;  // equal parts of the weight; each cycles through its own share of the factors
};

/// A float tensor times the factors, or nothing if a product would overflow or a channel would lose its precision.
std::optional<Tensor> scaled(const Tensor& tensor, ChannelFactors channels);

}  // namespace onnxslim
