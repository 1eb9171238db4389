#pragma once

#include <unordered_set>

#include "ir/model.hpp"

namespace onnxslim {

/// The nodes of `root` and of the graphs nested in it, each graph's in an order that can run.
std::vector<Node*> nodesBelow(Graph& root);

/// Its captures, and the inputs that it does not leave out.
Values readsOf(const Node& node);

/// These nodes, and all that their inputs and captures are computed from.
std::unordered_set<const Node*> withAncestors(std::vector<const Node*> nodes);

/// The functions that `caller` calls, directly or not, in the model's order.
std::vector<Function*> calledFunctions(Model& model, Graph& caller);

}  // namespace onnxslim
