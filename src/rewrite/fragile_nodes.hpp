#pragma once

#include <unordered_set>

#include "ir/graph.hpp"

namespace onnxslim {

/// The nodes of the main graph that feed a spectrum whose phase is taken. The phase of a faint bin can jump by a whole
/// turn on a change in the last bit, and vocoders go on computing with it. With `beforeQuantizing`, also those that
/// feed a DynamicQuantizeLinear, where such a change can move a value by a whole step.
std::unordered_set<const Node*> fragileNodes(const Graph& graph, bool beforeQuantizing);

}  // namespace onnxslim
