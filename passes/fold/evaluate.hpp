#pragma once

#include "ir/model.hpp"

// Both take a node whose inputs and captures are all constants, and give a tensor for each output that it has.
namespace onnxslim {

using Results = std::vector<std::optional<Tensor>>;

/// Whether `evaluateAsRecipe` makes the operator's result out of its operand's bytes.
bool hasRecipe(Op op);

/// Data movement and float casts, as recipes that read nothing yet. Empty for any other node.
Results evaluateAsRecipe(const Node& node);

/// Holds no more than `memoryLimit` bytes of tensors at once. Throws RuntimeFailure with the reason if it cannot.
Results evaluateInRuntime(Model& model, Node& node, uint64_t memoryLimit);

}  // namespace onnxslim
