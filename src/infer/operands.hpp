#pragma once

#include "infer/prover.hpp"

// Reads a node's parameters alike in every opset, whether they are attributes or inputs.
namespace onnxslim {

/// The tracked elements of a small integer tensor; those that are not known are unknown dims.
std::optional<Shape> elementsOf(const Value* value);

/// The number that all elements of a non-empty constant equal.
std::optional<double> uniformOf(const Value* value);
/// The number in a constant of one element.
std::optional<double> scalarOf(const Value* value);

/// A list that is the attribute `name` in old opsets and the input at `index` in new ones. Empty if it is absent,
/// nothing if it is not known.
std::optional<Shape> listOperand(const Node& node, std::string_view name, size_t index);
std::optional<Ints> constantListOperand(const Node& node, std::string_view name, size_t index);

/// Distinct indices below `rank`, in the given order.
std::optional<std::vector<size_t>> normalizeAxes(const Ints& axes, size_t rank);
/// The `axis` attribute as an index into the first input's shape.
std::optional<size_t> axisOf(const Node& node, int64_t fallback);
/// The sorted axes that a Reduce operator reduces.
std::optional<std::vector<size_t>> reducedAxes(const Node& node);
std::optional<Ints> permutationOf(const Node& transpose);
/// The padding of every axis: all beginnings, then all ends.
std::optional<Shape> paddingOf(const Node& pad);

struct SlicedAxis {
  size_t axis = 0;
  /// As the node has them: they may count from the end, and lie out of range.
  Dim start;
  Dim end;
  int64_t step = 1;
};

struct SliceRange {
  Dim first = Dim::unknown();
  Dim length = Dim::unknown();
};

/// Exporters write "to the end" as any number from here up.
constexpr int64_t kSliceEnd = INT32_MAX;

std::optional<std::vector<SlicedAxis>> slicedAxes(const Node& slice);
/// `first` means nothing where the length is 0.
SliceRange sliceRange(const SlicedAxis& slice, const Dim& size, const Prover& prover);

}  // namespace onnxslim
