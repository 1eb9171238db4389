#pragma once

#include "ir/graph.hpp"

// What a change of element types needs from the schemas and from the encoded fields.
namespace onnxslim {

/// Whether the node's schema allows a tensor, or a sequence, of this type at that place.
bool allowsInput(const Node& node, size_t index, DataType type);
bool allowsOutput(const Node& node, size_t index, DataType type);

/// Gives the value this element type, in its fact and in what the file states of it.
void setElementType(Value& value, DataType type);

}  // namespace onnxslim
