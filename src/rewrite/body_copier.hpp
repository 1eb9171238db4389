#pragma once

#include "rewrite/patch.hpp"

namespace onnxslim {

/// Why the nodes of a loop's or a function's body cannot be copied out of it, or nothing.
std::optional<std::string> obstacleToCopying(Graph& body);

/// Adds a copy of a body's nodes that reads `inputs`, and gives what the body returns. Their names start with `prefix`.
Values copyBody(Graph& body, const Values& inputs, const std::string& prefix, NodeBuilder& builder);
/// The same for the function that `call` calls. References to attributes get the call's values.
Values copyCalledBody(const Node& call, NodeBuilder& builder);

/// Whether a node of a function means under the model's opset of its domain what it means under the function's.
bool keepsMeaning(const Node& node, int ownOpset, int outerOpset);

/// How many of these nodes, which are in an order that can run, would remain after folding. Nested ones count too.
int64_t countUnfoldable(std::span<Node* const> nodes);

}  // namespace onnxslim
