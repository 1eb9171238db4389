#pragma once

#include "transforms/transform.hpp"

// Where an operator that only moves elements reads a DequantizeLinear, ONNX Runtime adds a Quantize/Dequantize pair
// after it. From opset 21 it gives the new QuantizeLinear an `output_dtype`. On x86 it then turns int8 pairs into
// uint8, forgets that attribute, and rejects its own graph. It adds no pair where the model already has one.
namespace onnxslim {

/// Whether the runtime would add such a pair to this model.
bool lacksInt8Pairs(Model& model);

/// Adds those pairs. Where one would change values, a copy keeps the runtime from adding it. The facts must be up to
/// date.
Transform addInt8Pairs();

}  // namespace onnxslim
