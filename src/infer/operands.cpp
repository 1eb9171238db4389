#include "infer/operands.hpp"

#include <algorithm>
#include <numeric>

namespace onnxslim {
namespace {

/// A position from the start, not yet clamped.
Dim fromStart(const Dim& bound, const Dim& size, const Prover& prover) {
  if (const auto number = bound.constant()) {
    if (*number >= kSliceEnd) return size;
    if (*number <= -kSliceEnd) return -1;
  }
  if (prover.atLeast(bound, 0)) return bound;
  return prover.atLeast(-1, bound) ? bound + size : Dim::unknown();
}

}  // namespace

std::optional<Shape> elementsOf(const Value* value) {
  if (value == nullptr) return std::nullopt;
  if (value->fact.elements) return value->fact.elements;
  const auto dims = value->fact.staticDims();
  const auto count = dims ? elementCount(*dims) : std::nullopt;
  if (!count || *count > kMostTrackedElements || !tracksElements(value->type())) return std::nullopt;
  return Shape(static_cast<size_t>(*count), Dim::unknown());
}

std::optional<double> uniformOf(const Value* value) {
  return value != nullptr && value->constant ? value->constant->uniformValue() : std::nullopt;
}

std::optional<double> scalarOf(const Value* value) {
  return value != nullptr && value->constant && value->constant->count() == 1 ? uniformOf(value) : std::nullopt;
}

std::optional<Shape> listOperand(const Node& node, std::string_view name, size_t index) {
  if (const auto* list = node.attribute<Ints>(name)) return Shape(list->begin(), list->end());
  const Value* input = node.input(index);
  if (input == nullptr) return Shape();
  constexpr int64_t kLongest = 65536;
  if (!input->fact.elements && input->constant && isInteger(input->type()) && input->constant->count() <= kLongest) {
    const Ints list = input->constant->integers();
    return Shape(list.begin(), list.end());
  }
  return elementsOf(input);
}

std::optional<Ints> constantListOperand(const Node& node, std::string_view name, size_t index) {
  const auto list = listOperand(node, name, index);
  return list ? constants(*list) : std::nullopt;
}

std::optional<std::vector<size_t>> normalizeAxes(const Ints& axes, size_t rank) {
  std::vector<size_t> indices;
  for (const int64_t axis : axes) {
    const auto index = normalizeAxis(axis, rank);
    if (!index || std::ranges::count(indices, *index) > 0) return std::nullopt;
    indices.push_back(*index);
  }
  return indices;
}

std::optional<size_t> axisOf(const Node& node, int64_t fallback) {
  const Shape* shape = node.input(0) != nullptr ? node.input(0)->shape() : nullptr;
  return shape != nullptr ? normalizeAxis(node.intAttribute("axis", fallback), shape->size()) : std::nullopt;
}

std::optional<std::vector<size_t>> reducedAxes(const Node& node) {
  const Shape* shape = node.input(0)->shape();
  auto axes = constantListOperand(node, "axes", 1);
  if (shape == nullptr || !axes) return std::nullopt;
  if (axes->empty() && node.intAttribute("noop_with_empty_axes", 0) == 0) {
    axes->resize(shape->size());
    std::iota(axes->begin(), axes->end(), 0);
  }
  auto indices = normalizeAxes(*axes, shape->size());
  if (indices) std::ranges::sort(*indices);
  return indices;
}

std::optional<Ints> permutationOf(const Node& transpose) {
  const Shape* shape = transpose.input(0)->shape();
  const auto* given = transpose.attribute<Ints>("perm");
  if (given == nullptr && shape == nullptr) return std::nullopt;
  Ints reversed(shape != nullptr ? shape->size() : given->size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (given == nullptr) return reversed;
  return std::ranges::is_permutation(*given, reversed) ? std::optional(*given) : std::nullopt;
}

std::optional<Shape> paddingOf(const Node& pad) {
  const Shape* shape = pad.input(0)->shape();
  auto pads = listOperand(pad, "pads", 1);
  const auto given = constantListOperand(pad, "", 3);
  if (shape == nullptr || !pads || !given) return std::nullopt;
  if (pad.input(3) == nullptr) return pads->size() == 2 * shape->size() ? pads : std::nullopt;
  const auto axes = normalizeAxes(*given, shape->size());
  if (!axes || pads->size() != 2 * axes->size()) return std::nullopt;
  Shape all(2 * shape->size());
  for (size_t i = 0; i < axes->size(); ++i) {
    all[(*axes)[i]] = (*pads)[i];
    all[(*axes)[i] + shape->size()] = (*pads)[i + axes->size()];
  }
  return all;
}

std::optional<std::vector<SlicedAxis>> slicedAxes(const Node& slice) {
  const Shape* shape = slice.input(0)->shape();
  auto starts = listOperand(slice, "starts", 1);
  auto ends = listOperand(slice, "ends", 2);
  auto axes = constantListOperand(slice, "axes", 3);
  auto steps = constantListOperand(slice, "steps", 4);
  if (shape == nullptr || !axes || !steps) return std::nullopt;
  if (!starts && !axes->empty()) starts = Shape(axes->size(), Dim::unknown());
  if (!ends && !axes->empty()) ends = Shape(axes->size(), Dim::unknown());
  if (!starts || !ends) return std::nullopt;
  if (axes->empty()) {
    axes->resize(starts->size());
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (steps->empty()) steps->assign(starts->size(), 1);
  const auto indices = normalizeAxes(*axes, shape->size());
  const size_t count = starts->size();
  if (!indices || indices->size() != count || ends->size() != count || steps->size() != count) return std::nullopt;
  std::vector<SlicedAxis> sliced;
  for (size_t i = 0; i < count; ++i) {
    if ((*steps)[i] == 0) return std::nullopt;
    sliced.push_back({(*indices)[i], (*starts)[i], (*ends)[i], std::clamp((*steps)[i], -kSliceEnd, kSliceEnd)});
  }
  return sliced;
}

SliceRange sliceRange(const SlicedAxis& slice, const Dim& size, const Prover& prover) {
  if (size.constant() == 0) return {0, 0};
  const Dim start = fromStart(slice.start, size, prover);
  const Dim end = fromStart(slice.end, size, prover);
  if (slice.step > 0) {
    const Dim first = prover.max(start, 0);
    return {first, prover.max(ceilDiv(prover.min(end, size) - first, slice.step), 0)};
  }
  if (slice.end.constant() >= kSliceEnd) return {};  // ONNX Runtime reads it as "to the start", against the standard
  if (prover.atLeast(start, size - 1) && prover.atLeast(-1, end)) return {size - 1, ceilDiv(size, -slice.step)};
  if (!prover.atLeast(size, 1)) return {};
  const Dim first = prover.min(prover.max(start, 0), size - 1);
  return {first, prover.max(ceilDiv(first - prover.max(end, -1), -slice.step), 0)};
}

}  // namespace onnxslim
