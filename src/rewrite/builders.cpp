#include "rewrite/builders.hpp"

#include <algorithm>
#include <limits>

namespace onnxslim::build {
namespace {

Value* withAxes(Patch& patch, Op op, Value* x, const Ints& axes) {
  if (axes.empty()) return x;
  return patch.opset() >= 13 ? patch.add(op, {x, patch.list(axes)}) : patch.add(op, {x}, {{"axes", axes}});
}

bool takesAxesAsInput(Op reduction, int opset) { return opset >= (reduction == Op::ReduceSum ? 13 : 18); }

}  // namespace

Value* cast(Patch& patch, Value* x, DataType type) {
  return x->type() == type ? x : patch.add(Op::Cast, {x}, {{"to", static_cast<int64_t>(type)}});
}

Value* concat(Patch& patch, Values parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : patch.add(Op::Concat, std::move(parts), {{"axis", axis}});
}

Value* gather(Patch& patch, Value* x, const Tensor& indices, int64_t axis) {
  return patch.add(Op::Gather, {x, patch.constant(indices)}, {{"axis", axis}});
}

Value* reshape(Patch& patch, Value* x, const Ints& target) { return patch.add(Op::Reshape, {x, patch.list(target)}); }
Value* squeeze(Patch& patch, Value* x, const Ints& axes) { return withAxes(patch, Op::Squeeze, x, axes); }
Value* unsqueeze(Patch& patch, Value* x, const Ints& axes) { return withAxes(patch, Op::Unsqueeze, x, axes); }

Value* transpose(Patch& patch, Value* x, const Ints& permutation) {
  return std::ranges::is_sorted(permutation) ? x : patch.add(Op::Transpose, {x}, {{"perm", permutation}});
}

Value* slice(Patch& patch, Value* x, const Ints& starts, const Ints& ends, const Ints& axes, const Ints& steps) {
  if (patch.opset() < 10) return patch.add(Op::Slice, {x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  const bool strides = std::ranges::any_of(steps, [](int64_t step) { return step != 1; });
  return patch.add(Op::Slice,
                   {x, patch.list(starts), patch.list(ends), patch.list(axes), strides ? patch.list(steps) : nullptr});
}

Value* reduce(Patch& patch, Op op, Value* x, const Ints& axes) {
  const bool takesInput = takesAxesAsInput(op, patch.opset());
  return takesInput ? patch.add(op, {x, patch.list(axes)}) : patch.add(op, {x}, {{"axes", axes}});
}

Node& likeReduction(Patch& patch, const Node& original, Value* x, const Ints& axes, bool keepsAxes) {
  const Attribute keeps{"keepdims", int64_t{keepsAxes ? 1 : 0}};
  if (takesAxesAsInput(original.op, patch.opset())) return patch.addLike(original, {x, patch.list(axes)}, {keeps});
  return patch.addLike(original, {x}, {keeps, {"axes", axes}});
}

Value* clip(Patch& patch, Value* x, double low, double high) {
  if (patch.opset() < 11)
    return patch.add(Op::Clip, {x}, {{"min", static_cast<float>(low)}, {"max", static_cast<float>(high)}});
  const double widest = isFloat(x->type()) ? largestFinite(x->type()) : std::numeric_limits<double>::infinity();
  return patch.add(Op::Clip, {x, low != -widest ? patch.scalar(x->type(), low) : nullptr,
                              high != widest ? patch.scalar(x->type(), high) : nullptr});
}

Node& split(Patch& patch, Value* x, int64_t axis, const Ints& lengths) {
  if (patch.opset() >= 13) return patch.addNode(Op::Split, {x, patch.list(lengths)}, {{"axis", axis}}, lengths.size());
  return patch.addNode(Op::Split, {x}, {{"axis", axis}, {"split", lengths}}, lengths.size());
}

}  // namespace onnxslim::build
