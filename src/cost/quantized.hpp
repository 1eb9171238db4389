#pragma once

#include "ir/graph.hpp"

// A runtime runs a node between DequantizeLinear and QuantizeLinear as one integer operator, and stores no floats.
namespace onnxslim::cost {

/// Whether the node is a DequantizeLinear whose readers take the integers in place of its result.
bool handsOnIntegers(const Node& node);

/// Whether all those readers are integer operators, so that nothing is converted at all.
bool feedsOnlyIntegerOperators(const Node& dequantize);

/// The result of the QuantizeLinear that an integer operator writes in place of this value. Null if there is none.
const Value* storedFormOf(const Value& value);

/// Whether the node quantizes a weight, which a runtime does once, as it loads the model.
bool quantizesWeight(const Node& node);

}  // namespace onnxslim::cost
