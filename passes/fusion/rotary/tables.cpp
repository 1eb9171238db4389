#include "fusion/rotary/tables.hpp"

#include <algorithm>

#include "infer/lanes.hpp"
#include "infer/operands.hpp"
#include "ir/build.hpp"
#include "rewrite/factors.hpp"
#include "rewrite/layouts.hpp"
#include "rewrite/relayout.hpp"
#include "tensor/view.hpp"

namespace onnxslim::rotary {
namespace {

constexpr int kDeepest = 10;

Value* halfOfConstant(const Value& table, Patch& patch) {
  const Tensor& tensor = *table.constant;
  const int64_t half = tensor.dims().back() / 2;
  const auto from = [&](int64_t start) {
    return viewed(tensor, View::whole(tensor.dims()).sliced(tensor.rank() - 1, start, half));
  };
  return identical(from(0), from(half)) ? patch.constant(from(0), table.name) : nullptr;
}

/// The first half of the last axis, computed as the whole is, if the second half is provably the same. Or null.
Value* halfOf(Value* table, Patch& patch, int depth = 0) {
  const Node* node = table->producer;
  if (table->shape() == nullptr || table->shape()->empty() || depth > kDeepest) return nullptr;
  if (table->constant) return halfOfConstant(*table, patch);
  if (node == nullptr || node->inputs().empty()) return nullptr;
  const size_t last = table->shape()->size() - 1;
  if (node->op == Op::Concat) {
    return node->inputs().size() == 2 && node->input(0) == node->input(1) && axisOf(*node, 0) == last ? node->input(0)
                                                                                                      : nullptr;
  }
  const auto scaled = asScaled(*node);
  Value* source = scaled ? scaled->value : node->input(0);
  if (source == nullptr || source->shape() == nullptr || source->shape()->empty() ||
      source->shape()->back() != table->shape()->back())
    return nullptr;
  const size_t sourceLast = source->shape()->size() - 1;
  const auto sliced = node->op == Op::Slice ? slicedAxes(*node) : std::nullopt;
  const bool keepsRows = scaled || isUnary(node->op) || onlyReshapes(node->op) ||
                         (node->op == Op::Gather && axisOf(*node, 0).value_or(sourceLast) != sourceLast) ||
                         (sliced && std::ranges::count(*sliced, sourceLast, &SlicedAxis::axis) == 0);
  Value* half = keepsRows ? halfOf(source, patch, depth + 1) : nullptr;
  if (half == nullptr) return nullptr;
  if (onlyReshapes(node->op)) {
    Shape shape = *table->shape();
    shape.back() = half->shape()->back();
    return Relayout(patch, patch.prover()).reshape(half, shape);
  }
  Values inputs = node->inputs();
  std::ranges::replace(inputs, source, half);
  return patch.addLike(*node, inputs).output();
}

bool neighborsAgree(Value* value, size_t axis, const Prover& prover, int depth);

bool neighborsAgreeIn(const Tensor& tensor, size_t axis) {
  const auto from = [&](int64_t start) {
    return viewed(tensor, View::whole(tensor.dims()).sliced(axis, start, tensor.dims()[axis] / 2, 2));
  };
  return tensor.isNumeric() && identical(from(0), from(1));
}

/// The innermost factor of the axis either repeats the source, or runs along an axis of it whose neighbors agree.
bool neighborsAgreeAfterLayout(Value* value, size_t axis, const Prover& prover, int depth) {
  const std::vector<Layout> layouts = layoutsOf(value, prover);
  if (layouts.size() < 2 || layouts.back().map.axes()[axis].empty()) return false;
  const AxisMap::Factor& inner = layouts.back().map.axes()[axis].back();
  if (inner.size.constant().value_or(1) % 2 != 0) return false;
  if (inner.stride == 0) return true;
  Value* source = layouts.back().source;
  const AxisMap inOrder(prover.resolve(*source->shape()));
  for (size_t own = 0; own < inOrder.axes().size(); ++own) {
    const AxisMap::Factors& factors = inOrder.axes()[own];
    if (!factors.empty() && factors[0].stride == inner.stride) return neighborsAgree(source, own, prover, depth + 1);
  }
  return false;
}

/// Two neighboring rows of coordinates may differ only along axes that repeat their source.
bool neighborsAgreeAfterGatherND(const Node& gather, const Prover& prover) {
  const std::optional<Tensor>& indices = gather.input(1)->constant;
  const std::vector<Layout> layouts = layoutsOf(gather.input(0), prover);
  if (!indices || indices->rank() != 2 || layouts.empty() || gather.intAttribute("batch_dims", 0) != 0) return false;
  const auto& axes = layouts.back().map.axes();
  for (int64_t column = 0; column < indices->dims()[1] && column < std::ssize(axes); ++column) {
    const bool repeats =
        std::ranges::all_of(axes[column], [](const AxisMap::Factor& factor) { return factor.stride == 0; });
    if (!repeats && !neighborsAgreeIn(viewed(*indices, View::whole(indices->dims()).sliced(1, column, 1)), 0))
      return false;
  }
  return true;
}

/// Whether the elements 0 and 1, 2 and 3, and so on along the axis are provably equal.
bool neighborsAgree(Value* value, size_t axis, const Prover& prover, int depth) {
  if (value->shape() == nullptr || (*value->shape())[axis].constant().value_or(1) % 2 != 0 || depth > kDeepest)
    return false;
  if (value->constant) return neighborsAgreeIn(*value->constant, axis);
  const Node* node = value->producer;
  if (node == nullptr || node->inputs().empty()) return false;
  if (onlyLaysOut(node->op)) return neighborsAgreeAfterLayout(value, axis, prover, depth);
  if (node->op == Op::GatherND) return axis == 0 && neighborsAgreeAfterGatherND(*node, prover);
  if (node->op == Op::Concat && axisOf(*node, 0) == axis)
    return (*value->shape())[axis] == 2 && node->inputs() == Values(2, node->input(0));
  const auto sources = sourcesOfAxis(*value, axis);
  return sources && std::ranges::all_of(*sources, [&](const ValueAxis& source) {
           return neighborsAgree(source.value, source.axis, prover, depth + 1);
         });
}

}  // namespace

Value* firstHalfOf(Value* table, Patch& patch) { return halfOf(table, patch); }

Value* everyOtherOf(Value* table, Patch& patch) {
  constexpr int kWithSteps = 10;
  const Prover& prover = patch.prover();
  if (table->shape() == nullptr || table->shape()->empty() || patch.opset() < kWithSteps) return nullptr;
  const size_t last = table->shape()->size() - 1;
  if (!neighborsAgree(table, last, prover, 0)) return nullptr;
  for (const Layout& layout : layoutsOf(table, prover, Through::Tiles)) {
    const auto once = layout.map.withoutInnerRepeat(last);
    Value* half = once && once->shape().back() * 2 == table->shape()->back()
                      ? Relayout(patch, prover).arrange(layout.source, *once)
                      : nullptr;
    if (half != nullptr) return half;
  }
  return build::slice(patch, table, {0}, {kSliceEnd}, {static_cast<int64_t>(last)}, {2});
}

}  // namespace onnxslim::rotary
