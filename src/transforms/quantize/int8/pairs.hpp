#pragma once

#include "ir/node_builder.hpp"
#include "transforms/quantize/choice.hpp"

// The Quantize/Dequantize nodes of static int8.
namespace onnxslim::quantize {

/// How an activation's numbers become codes.
struct Grading {
  float scale = 1;
  int zeroPoint = 0;
  DataType type = DataType::Uint8;

  static Grading of(const Range& range, Int8Style style);
};

/// Rounds the value, and gives the floats of its codes.
Value* addPair(NodeBuilder& builder, Value* value, const Grading& grading);

/// The floats of int8 codes that have one scale for each place along `axis`.
Value* addDequantized(NodeBuilder& builder, Value* codes, Value* scales, int64_t axis);

}  // namespace onnxslim::quantize
