#pragma once

#include <string>

#include "ir/graph.hpp"

// What one version of a standard operator allows. The node's `version` says which.
namespace onnxslim {

bool hasAttributeIn(int version, const Node& node, const std::string& attribute);

/// Whether leaving the attribute out would mean the same.
bool holdsDefault(const Node& node, const Attribute& attribute);

/// What the version lacks for the node's inputs and outputs, as in "takes no int8 as its input 'A'". Empty if nothing.
/// Values of unknown type pass.
std::string whatSignatureLacks(const Node& node);

/// The lowest IR version that has the element type.
int64_t irVersionFor(DataType type);

}  // namespace onnxslim
