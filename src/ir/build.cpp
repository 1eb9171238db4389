#include "ir/build.hpp"

#include <algorithm>
#include <limits>

namespace onnxslim::build {
namespace {

Value* withAxes(NodeBuilder& builder, Op op, Value* x, const Ints& axes) {
  if (axes.empty()) return x;
  return builder.opset() >= 13 ? builder.add(op, {x, builder.list(axes)}) : builder.add(op, {x}, {{"axes", axes}});
}

bool takesAxesAsInput(Op reduction, int opset) { return opset >= (reduction == Op::ReduceSum ? 13 : 18); }

}  // namespace

Value* cast(NodeBuilder& builder, Value* x, DataType type) {
  return x->type() == type ? x : &builder.addCast(*x, type);
}

Value* concat(NodeBuilder& builder, Values parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : builder.add(Op::Concat, std::move(parts), {{"axis", axis}});
}

Value* gather(NodeBuilder& builder, Value* x, const Tensor& indices, int64_t axis) {
  return builder.add(Op::Gather, {x, builder.constant(indices)}, {{"axis", axis}});
}

Value* reshape(NodeBuilder& builder, Value* x, const Ints& target) {
  return builder.add(Op::Reshape, {x, builder.list(target)});
}
Value* dimOf(NodeBuilder& builder, Value* x, int64_t axis) {
  return builder.add(Op::Gather, {builder.add(Op::Shape, {x}), builder.list({axis})});
}

Value* squeeze(NodeBuilder& builder, Value* x, const Ints& axes) { return withAxes(builder, Op::Squeeze, x, axes); }
Value* unsqueeze(NodeBuilder& builder, Value* x, const Ints& axes) { return withAxes(builder, Op::Unsqueeze, x, axes); }

Value* transpose(NodeBuilder& builder, Value* x, const Ints& permutation) {
  return std::ranges::is_sorted(permutation) ? x : builder.add(Op::Transpose, {x}, {{"perm", permutation}});
}

Value* slice(NodeBuilder& builder, Value* x, const Ints& starts, const Ints& ends, const Ints& axes,
             const Ints& steps) {
  if (builder.opset() < 10) return builder.add(Op::Slice, {x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  const bool strides = std::ranges::any_of(steps, [](int64_t step) { return step != 1; });
  return builder.add(Op::Slice, {x, builder.list(starts), builder.list(ends), builder.list(axes),
                                 strides ? builder.list(steps) : nullptr});
}

Value* reduce(NodeBuilder& builder, Op op, Value* x, const Ints& axes) {
  const bool takesInput = takesAxesAsInput(op, builder.opset());
  return takesInput ? builder.add(op, {x, builder.list(axes)}) : builder.add(op, {x}, {{"axes", axes}});
}

Node& likeReduction(NodeBuilder& builder, const Node& original, Value* x, const Ints& axes, bool keepsAxes) {
  const Attribute keeps{"keepdims", int64_t{keepsAxes ? 1 : 0}};
  if (takesAxesAsInput(original.op, builder.opset()))
    return builder.addLike(original, {x, builder.list(axes)}, {keeps});
  return builder.addLike(original, {x}, {keeps, {"axes", axes}});
}

Value* clip(NodeBuilder& builder, Value* x, double low, double high) {
  if (builder.opset() < 11)
    return builder.add(Op::Clip, {x}, {{"min", static_cast<float>(low)}, {"max", static_cast<float>(high)}});
  const double widest = isFloat(x->type()) ? largestFinite(x->type()) : std::numeric_limits<double>::infinity();
  return builder.add(Op::Clip, {x, low != -widest ? builder.scalar(x->type(), low) : nullptr,
                                high != widest ? builder.scalar(x->type(), high) : nullptr});
}

Node& split(NodeBuilder& builder, Value* x, int64_t axis, const Ints& lengths) {
  if (builder.opset() >= 13)
    return builder.addNode(Op::Split, {x, builder.list(lengths)}, {{"axis", axis}}, lengths.size());
  return builder.addNode(Op::Split, {x}, {{"axis", axis}, {"split", lengths}}, lengths.size());
}

}  // namespace onnxslim::build
