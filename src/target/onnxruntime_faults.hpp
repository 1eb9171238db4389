#pragma once

#include "ir/graph.hpp"

// Valid graphs that ONNX Runtime gets wrong. No rewrite may make one of a graph that it gets right.
namespace onnxslim {

/// Even with its optimizations off, the runtime drops a Cast that loses values if a Cast to an integer or to bool
/// follows it: 0.5 to int32 to bool gives true.
bool isMisreadCast(const Node& node);
/// Whether `to` in the place of `from` would bring two such Casts together.
bool joinsMisreadCasts(const Value& from, const Value& to);

/// Whether the optimizer may find that the node gives this operand unchanged, and remove the node.
bool passesUnchanged(const Use& use);

/// Whether the reader only moves this operand, so that the optimizer would repeat the operand's pair after it.
bool carriesPair(const Use& use);

/// Whether this read of a DequantizeLinear's result leads, through nodes that only move it, to a subgraph or to a pair
/// with another scale. The optimizer damages its own memory on the first, and may round differently on the second.
/// Also whether it leads to such a node that `failsIfCarried` concerns, and that shows only once others are removed.
bool misreadsDequantized(const Use& first, int opset);

/// From this opset on, the optimizer fails on an int8 pair that it has repeated.
constexpr int kFirstOpsetWithInt8Fault = 21;
/// Whether it would do so for the pair that ends in this value.
bool failsIfCarried(const Value& value, int opset);

/// The optimizer crashes on a Transpose that moves the first axis behind the batch axes, a Cast, and a MatMul whose
/// other operand has another rank. In fp16 it adds that Cast itself. Whether the MatMul reads such an operand.
bool isMisfusedTranspose(const Use& use);

/// Whether the optimizer may go wrong unless a node that it cannot remove stands between this reader and its operand.
bool isMisreadOperand(const Use& use, int opset);

/// In fp16, version 1.24 gives wrong numbers for a standard Attention with 3-D operands and fewer heads of keys than
/// of queries. On Arm, version 1.32 gives zeros if the head size of V is an odd multiple of 4.
bool isWrongInHalf(const Node& node);

/// From opset 19 on, version 1.24 takes the wrong entry of `pads` for the end of an axis of an AveragePool that counts
/// its padding. Whether that entry is smaller than the right one.
bool isMiscountedAverage(const Node& node);

/// Version 1.24 does not reduce an empty tensor along an axis that counts from the end. A later broadcast hides that,
/// but a Shape node does not.
bool mayHaveWrongShape(const Value& value);

/// The runtime's optimizer puts -1 in the place of the only computed size in a Reshape's target. It then cannot solve
/// for that size if another one, which the target copies from the input, is 0.
bool isMisreadTarget(const Node& reshape, const Value& target);

}  // namespace onnxslim
