#pragma once

#include "rewrite/patch.hpp"

// Adds common nodes in the form that the model's opset has.
namespace onnxslim::build {

Value* cast(Patch& patch, Value* x, DataType type);
/// Returns a single part as it is.
Value* concat(Patch& patch, Values parts, int64_t axis);
Value* gather(Patch& patch, Value* x, const Tensor& indices, int64_t axis = 0);
Value* reshape(Patch& patch, Value* x, const Ints& target);
Value* squeeze(Patch& patch, Value* x, const Ints& axes);
Value* unsqueeze(Patch& patch, Value* x, const Ints& axes);
Value* transpose(Patch& patch, Value* x, const Ints& permutation);
/// Steps other than 1 need opset 10.
Value* slice(Patch& patch, Value* x, const Ints& starts, const Ints& ends, const Ints& axes, const Ints& steps = {});
/// Keeps the axes.
Value* reduce(Patch& patch, Op op, Value* x, const Ints& axes);
/// A reduction like `original`, along other axes of another input.
Node& likeReduction(Patch& patch, const Node& original, Value* x, const Ints& axes, bool keepsAxes);
Value* clip(Patch& patch, Value* x, double low, double high);
Node& split(Patch& patch, Value* x, int64_t axis, const Ints& lengths);

}  // namespace onnxslim::build
