#pragma once

#include <initializer_list>
#include <utility>

#include "ir/graph.hpp"

// The operator table, applied to nodes.
namespace onnxslim {

inline Role roleOf(const Use& use) { return roleOf(use.node->op, use.index); }

/// Null if the node's operator has no such input, or the node leaves it out.
Value* inputOf(const Node& node, Role role);

/// Puts each value in its place among the operator's inputs. The other places are null.
Values inputsByRole(Op op, std::initializer_list<std::pair<Role, Value*>> operands);

/// The node's operator or, if that is not in the table, the standard one of the same name. That covers other versions
/// and other domains, so it says what kind of node this is, but proves nothing about it.
Op namesakeOf(const Node& node);

}  // namespace onnxslim
