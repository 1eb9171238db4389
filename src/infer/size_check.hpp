#pragma once

#include "ir/model.hpp"

// A size check is a few nodes that end a run unless some input axes are equal. It looks the largest difference up in
// the table [0], and adds that 0 to one input, so that no tool takes it for dead code.
namespace onnxslim {

/// The small input of the model that a check in this graph would pass through. Null if none suits.
Value* carrierOfSizeCheck(const Model& model, const Graph& graph);

/// The axes of each group must be equal. The model must have been inferred.
void addSizeCheck(Model& model, Graph& graph, const std::vector<std::vector<InputAxis>>& groups);

/// Whether the node is the Add that ends a check, and so gives its first operand unchanged.
bool endsSizeCheck(const Node& node);
/// Whether the node is a Shape that only a check reads.
bool startsSizeCheck(const Node& node);

}  // namespace onnxslim
