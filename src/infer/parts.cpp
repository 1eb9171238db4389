#include "infer/parts.hpp"

#include "infer/operands.hpp"

namespace onnxslim {
namespace {

std::optional<int64_t> sizeOf(const Value* value, size_t axis) {
  return value != nullptr && value->shape() != nullptr ? (*value->shape())[axis].constant() : std::nullopt;
}

std::optional<Part> slicedPart(const Node& slice, const Prover& prover) {
  const auto axes = slicedAxes(slice);
  if (!axes || axes->size() != 1 || axes->front().step < 1) return std::nullopt;
  const SlicedAxis& sliced = axes->front();
  const auto size = sizeOf(slice.input(0), sliced.axis);
  const SliceRange range = size ? sliceRange(sliced, *size, prover) : SliceRange();
  if (!range.first.isConstant() || !range.length.isConstant()) return std::nullopt;
  return Part{slice.input(0), sliced.axis, range.first.offset(), range.length.offset(), sliced.step};
}

std::optional<Part> splitPart(const Node& split, const Value& value) {
  const auto axis = axisOf(split, 0);
  if (!axis || !sizeOf(split.input(0), *axis)) return std::nullopt;
  Part part{split.input(0), *axis};
  for (const Value* output : split.outputs) {
    const auto length = sizeOf(output, *axis);
    if (!length) break;
    part.start += part.length;
    part.length = *length;
    if (output == &value) return part;
  }
  return std::nullopt;
}

std::optional<Part> gatheredPart(const Node& gather) {
  const auto axis = axisOf(gather, 0);
  const auto size = axis ? sizeOf(gather.input(0), *axis) : std::nullopt;
  const Fact& fact = gather.input(1)->fact;
  const auto indices = size && (fact.hasRank(0) || fact.hasRank(1)) ? fact.constantElements() : std::nullopt;
  if (!indices || indices->empty()) return std::nullopt;
  const auto first = normalizeAxis(indices->front(), static_cast<size_t>(*size));
  for (size_t i = 0; i < indices->size(); ++i) {
    if (!first || normalizeAxis((*indices)[i], static_cast<size_t>(*size)) != *first + i) return std::nullopt;
  }
  return Part{gather.input(0),      *axis, static_cast<int64_t>(first.value_or(0)),
              std::ssize(*indices), 1,     fact.hasRank(0)};
}

}  // namespace

std::optional<Part> partOf(const Value& value, const Prover& prover) {
  if (const Node* slice = value.producedBy(Op::Slice)) return slicedPart(*slice, prover);
  if (const Node* split = value.producedBy(Op::Split)) return splitPart(*split, value);
  if (const Node* gather = value.producedBy(Op::Gather)) return gatheredPart(*gather);
  return std::nullopt;
}

}  // namespace onnxslim
