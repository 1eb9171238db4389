#pragma once

#include "rewrite/patch.hpp"

namespace onnxslim {

/// Why the nodes of a loop's or a function's body cannot be copied out of it, or nothing.
std::optional<std::string> obstacleToCopying(Graph& body);

/// Proposes a copy of a body's nodes that reads `inputs`, and gives what the body returns.
/// With a `call`, references to attributes get the call's values. The names of the copies start with `prefix`.
Values copyBody(Graph& body, const Values& inputs, const std::string& prefix, const Node* call, Patch& patch);

/// How many of these nodes, which are in an order that can run, would remain after folding. Nested ones count too.
int64_t countUnfoldable(std::span<Node* const> nodes);

}  // namespace onnxslim
