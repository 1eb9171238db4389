#pragma once

#include "ir/graph.hpp"

// What the fused kernels ask of their operands.
namespace onnxslim {

/// A constant with one element for each place along the last axis of `x`, as a 1-D tensor.
std::optional<Tensor> asRow(const Value& constant, const Value& x);

/// A value plus such a row.
struct Biased {
  Value* value;
  Tensor bias;
  std::string name;
};

std::optional<Biased> asBiased(const Value& sum);

Tensor filled(DataType type, const Ints& dims, double number);

}  // namespace onnxslim
