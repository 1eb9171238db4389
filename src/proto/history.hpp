#pragma once

#include <string>
#include <vector>

#include "ir/graph.hpp"

// How the operators of the default domain differ from one opset to the next.
namespace onnxslim {

/// The opsets that introduced, changed or withdrew the operator, oldest first.
std::vector<int> versionsOf(const std::string& type);

/// Whether the standard defines the operator by other ones, which a runtime may run in its place.
bool isDefinedByFunction(const std::string& type, int opset);

/// An encoded model that holds only this node, at `opset`, with inputs of no stated shape. A runtime loads it if it has
/// a kernel for the node. An input of unknown type gets a likely one. The node must have no subgraphs.
std::string encodeProbe(const Node& node, int opset);

}  // namespace onnxslim
