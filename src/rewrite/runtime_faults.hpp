#pragma once

#include "ir/graph.hpp"

// Valid graphs that ONNX Runtime gets wrong. No rewrite may make one of a graph that it gets right.
namespace onnxslim {

/// Even with its optimisations off, the runtime drops a Cast that loses values if a Cast to an integer or to bool
/// follows it: 0.5 to int32 to bool gives true.
bool isMisreadCast(const Node& node);
/// Whether `to` in the place of `from` would bring two such Casts together.
bool joinsMisreadCasts(const Value& from, const Value& to);

/// Version 1.24 does not reduce an empty tensor along an axis that counts from the end. A later broadcast hides that,
/// but a Shape node does not.
bool mayHaveWrongShape(const Value& value);

}  // namespace onnxslim
