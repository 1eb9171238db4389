#pragma once

#include "ir/node_builder.hpp"

// Adds common nodes in the form that the builder's opset has.
namespace onnxslim::build {

Value* cast(NodeBuilder& builder, Value* x, DataType type);
/// Returns a single part as it is.
Value* concat(NodeBuilder& builder, Values parts, int64_t axis);
Value* gather(NodeBuilder& builder, Value* x, const Tensor& indices, int64_t axis = 0);
Value* reshape(NodeBuilder& builder, Value* x, const Ints& target);
/// The size of one axis, as a list of one number.
Value* dimOf(NodeBuilder& builder, Value* x, int64_t axis);
Value* squeeze(NodeBuilder& builder, Value* x, const Ints& axes);
Value* unsqueeze(NodeBuilder& builder, Value* x, const Ints& axes);
Value* transpose(NodeBuilder& builder, Value* x, const Ints& permutation);
/// Steps other than 1 need opset 10.
Value* slice(NodeBuilder& builder, Value* x, const Ints& starts, const Ints& ends, const Ints& axes,
             const Ints& steps = {});
/// Keeps the axes.
Value* reduce(NodeBuilder& builder, Op op, Value* x, const Ints& axes);
/// A reduction like `original`, along other axes of another input.
Node& likeReduction(NodeBuilder& builder, const Node& original, Value* x, const Ints& axes, bool keepsAxes);
Value* clip(NodeBuilder& builder, Value* x, double low, double high);
Node& split(NodeBuilder& builder, Value* x, int64_t axis, const Ints& lengths);

}  // namespace onnxslim::build
