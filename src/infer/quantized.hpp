#pragma once

#include "ir/graph.hpp"

// How rules see quantized values. A runtime forms an integer operator out of a node, the DequantizeLinear nodes before
// it and the QuantizeLinear after it, so it must find all of these as they are.
namespace onnxslim {

/// A float value that a DequantizeLinear makes of integers.
struct Dequantized {
  const Node* dequantize;
  /// Null if the integers do not come from a QuantizeLinear.
  const Node* quantize;

  static std::optional<Dequantized> of(const Value* value);

  Value* integers() const { return dequantize->input(0); }
  /// Whether the value has one scale, and this QuantizeLinear would give its very integers back.
  bool isRestoredBy(const Node& other) const;
};

/// Whether a runtime may make an integer operator of the node.
bool readsDequantized(const Node& node);
/// Whether the value lies between a node and the end of the pair after it, where another reader would keep the node in
/// floats. A Relu or a Clip before the pair counts as a part of it.
bool isInsideQuantizedGroup(const Value& value);
/// Whether the node is a DequantizeLinear, a QuantizeLinear that one reads, or a Cast of int8 codes that a Mul scales.
bool marksQuantization(const Node& node);

}  // namespace onnxslim
