#pragma once

#include "ir/graph.hpp"

// Valid graphs that ONNX Runtime gets wrong. No rewrite may make one of a graph that it gets right.
namespace onnxslim {

/// Even with its optimizations off, the runtime drops a Cast that loses values if a Cast to an integer or to bool
/// follows it: 0.5 to int32 to bool gives true.
bool isMisreadCast(const Node& node);
/// Whether `to` in the place of `from` would bring two such Casts together.
bool joinsMisreadCasts(const Value& from, const Value& to);

/// The runtime's optimizer merges two Quantize/Dequantize pairs in a row into one with a scale of its own choice.
/// Whether `to` in the place of `from` would bring two pairs that differ together.
bool joinsQuantizePairs(const Value& from, const Value& to);

/// The optimizer also moves such pairs across the nodes that only move their results, and then merges them or fails to
/// load. Whether `to` in the place of `from` would change which such nodes follow a pair.
bool changesMovesAfterQuantizePair(const Value& from, const Value& to);

/// In fp16, version 1.24 gives wrong numbers for a standard Attention with 3-D operands and fewer heads of keys than
/// of queries.
bool isWrongInHalf(const Node& node);

/// Version 1.24 does not reduce an empty tensor along an axis that counts from the end. A later broadcast hides that,
/// but a Shape node does not.
bool mayHaveWrongShape(const Value& value);

/// The runtime's optimizer puts -1 in the place of the only computed size in a Reshape's target. It then cannot solve
/// for that size if another one, which the target copies from the input, is 0.
bool isMisreadTarget(const Node& reshape, const Value& target);

}  // namespace onnxslim
