#pragma once

#include <string>

#include "ir/graph.hpp"

// The graph as text, for people. Names from the model are escaped, and large constants are not read.
namespace onnxslim {

/// As in "float32[batch, 4]".
std::string printFact(const Fact& fact);

/// A small constant as its numbers, and any other value as its name and id: "x%3". An omitted one is "_".
std::string printValue(const Value* value);

/// One line, as in "y%5: float32[batch, 4] = Softmax<axis = 1>(x%3)". Subgraphs are left out.
std::string printNode(const Node& node);

/// A line for each node, with subgraphs indented below theirs.
std::string printGraph(Graph& graph);

}  // namespace onnxslim
