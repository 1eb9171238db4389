#include "infer/axis_map.hpp"

#include <algorithm>

#include "infer/operands.hpp"

namespace onnxslim {
namespace {

void append(AxisMap::Factors& factors, const AxisMap::Factor& inner) {
  if (inner.size == 1) return;
  if (!factors.empty() && factors.back().stride == inner.stride * inner.size) {
    factors.back() = {factors.back().size * inner.size, inner.stride};
  } else {
    factors.push_back(inner);
  }
}

}  // namespace

AxisMap::AxisMap(const Shape& shape) : axes_(shape.size()) {
  Dim stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    append(axes_[i], {shape[i], stride});
    stride = stride * shape[i];
  }
}

Shape AxisMap::shape() const {
  Shape shape;
  for (const Factors& axis : axes_) {
    Dim& size = shape.emplace_back(1);
    for (const Factor& factor : axis) size = size * factor.size;
  }
  return shape;
}

AxisMap::Factors AxisMap::flat() const {
  Factors factors;
  for (const Factors& axis : axes_) {
    for (const Factor& factor : axis) append(factors, factor);
  }
  return factors;
}

bool AxisMap::repeats() const { return std::ranges::count(flat(), Dim(0), &Factor::stride) > 0; }

std::optional<AxisMap> AxisMap::reshaped(const Shape& shape) const {
  Factors rest = flat();
  std::ranges::reverse(rest);
  AxisMap result({});
  result.offset_ = offset_;
  for (Dim missing : shape) {
    Factors& axis = result.axes_.emplace_back();
    while (missing != 1) {
      if (rest.empty() || missing == 0) return std::nullopt;
      Factor& next = rest.back();
      if (const auto left = divideExactly(missing, next.size)) {
        axis.push_back(next);
        rest.pop_back();
        missing = *left;
      } else if (const auto inner = divideExactly(next.size, missing)) {
        axis.push_back({missing, next.stride * *inner});
        next.size = *inner;
        missing = 1;
      } else {
        return std::nullopt;
      }
    }
  }
  return rest.empty() ? std::optional(result) : std::nullopt;
}

AxisMap AxisMap::transposed(const Ints& permutation) const {
  AxisMap result({});
  result.offset_ = offset_;
  for (const int64_t axis : permutation) result.axes_.push_back(axes_[static_cast<size_t>(axis)]);
  return result;
}

std::optional<AxisMap> AxisMap::expanded(const Shape& shape) const {
  if (shape.size() < axes_.size()) return std::nullopt;
  AxisMap result = *this;
  result.axes_.insert(result.axes_.begin(), shape.size() - axes_.size(), {});
  for (size_t i = 0; i < shape.size(); ++i) {
    if (result.axes_[i].empty()) append(result.axes_[i], {shape[i], 0});
  }
  return result.shape() == shape ? std::optional(result) : std::nullopt;
}

std::optional<AxisMap> AxisMap::narrowed(const Part& part) const {
  if (axes_[part.axis].size() != 1) return std::nullopt;
  AxisMap result = *this;
  const Dim stride = axes_[part.axis][0].stride;
  result.offset_ = offset_ + stride * part.start;
  result.axes_[part.axis].clear();
  append(result.axes_[part.axis], {part.length, stride * part.step});
  if (part.dropsAxis) result.axes_.erase(result.axes_.begin() + static_cast<ptrdiff_t>(part.axis));
  return result;
}

std::optional<AxisMap> AxisMap::withoutInnerRepeat(size_t axis) const {
  if (axes_[axis].empty() || axes_[axis].back().stride != 0) return std::nullopt;
  AxisMap result = *this;
  result.axes_[axis].pop_back();
  return result;
}

std::optional<AxisMap> AxisMap::after(const Node& node, const Prover& prover) const {
  if (node.op == Op::Transpose) {
    const auto permutation = permutationOf(node);
    return permutation && permutation->size() == axes_.size() ? std::optional(transposed(*permutation)) : std::nullopt;
  }
  const Shape shape = prover.resolve(*node.output()->shape());
  return node.op == Op::Expand ? expanded(shape) : reshaped(shape);
}

}  // namespace onnxslim
