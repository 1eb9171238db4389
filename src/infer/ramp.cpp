#include "infer/ramp.hpp"

#include <algorithm>

#include "infer/operands.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

constexpr int64_t kMostElements = 1 << 16;

bool isFlat(const Ramp& ramp) {
  return std::ranges::all_of(ramp.slopes, [](const Dim& slope) { return slope == 0; });
}

std::optional<Ramp> rampOfNumbers(const Ints& numbers, const Ints& dims) {
  const auto isSmall = [](int64_t number) { return number > INT32_MIN && number < INT32_MAX; };
  if (numbers.empty() || !std::ranges::all_of(numbers, isSmall)) return std::nullopt;
  View view = View::whole(dims);
  view.offset = numbers[0];
  for (size_t i = 0; i < dims.size(); ++i) {
    view.strides[i] = dims[i] > 1 ? numbers[static_cast<size_t>(view.strides[i])] - numbers[0] : 0;
  }
  if (view.indices() != numbers) return std::nullopt;
  return Ramp{Shape(dims.begin(), dims.end()), numbers[0], Shape(view.strides.begin(), view.strides.end())};
}

std::optional<Ramp> broadcast(const std::optional<Ramp>& ramp, const Shape& shape) {
  if (!ramp || ramp->shape.size() > shape.size()) return std::nullopt;
  Ramp result{shape, ramp->offset, Shape(shape.size())};
  const size_t shift = shape.size() - ramp->shape.size();
  for (size_t i = 0; i < ramp->shape.size(); ++i) {
    if (ramp->slopes[i] != 0 && ramp->shape[i] != shape[shift + i]) return std::nullopt;
    result.slopes[shift + i] = ramp->slopes[i];
  }
  return result;
}

/// Only where axes of size 1 come and go.
std::optional<Ramp> reshaped(const std::optional<Ramp>& ramp, const Shape& shape) {
  if (!ramp) return std::nullopt;
  Ramp result{shape, ramp->offset, Shape(shape.size())};
  size_t to = 0;
  for (size_t from = 0; from < ramp->shape.size(); ++from) {
    if (ramp->shape[from] == 1) continue;
    while (to < shape.size() && shape[to] == 1) ++to;
    if (to == shape.size() || shape[to] != ramp->shape[from]) return std::nullopt;
    result.slopes[to++] = ramp->slopes[from];
  }
  return std::ranges::all_of(std::span(shape).subspan(to), [](const Dim& dim) { return dim == 1; })
             ? std::optional(result)
             : std::nullopt;
}

std::optional<Ramp> combined(Op op, std::optional<Ramp> a, std::optional<Ramp> b) {
  if (!a || !b) return std::nullopt;
  if (op == Op::Mul && !isFlat(*b)) std::swap(a, b);
  if (op == Op::Mul && !isFlat(*b)) return std::nullopt;
  const int64_t sign = op == Op::Sub ? -1 : 1;
  for (size_t i = 0; i < a->slopes.size(); ++i) {
    a->slopes[i] = op == Op::Mul ? a->slopes[i] * b->offset : a->slopes[i] + b->slopes[i] * sign;
  }
  a->offset = op == Op::Mul ? a->offset * b->offset : a->offset + b->offset * sign;
  return a;
}

class Reader {
 public:
  explicit Reader(const Prover& prover) : prover_(prover) {}

  std::optional<Ramp> read(const Value& value) {
    if ((value.type() != DataType::Int64 && value.type() != DataType::Int32) || value.shape() == nullptr || --fuel_ < 0)
      return std::nullopt;
    const Shape shape = prover_.resolve(*value.shape());
    if (value.constant) {
      return value.constant->count() <= kMostElements
                 ? rampOfNumbers(value.constant->integers(), value.constant->dims())
                 : std::nullopt;
    }
    if (const Dim only = single(value); only.isKnown()) return Ramp{shape, only, Shape(shape.size())};
    auto ramp = value.producer != nullptr ? fromNode(*value.producer, shape) : std::nullopt;
    if (!ramp || !ramp->offset.isKnown() || !std::ranges::all_of(ramp->slopes, &Dim::isKnown)) return std::nullopt;
    for (size_t i = 0; i < shape.size(); ++i) ramp->slopes[i] = shape[i] == 1 ? 0 : ramp->slopes[i];
    return ramp;
  }

 private:
  Dim single(const Value& value) const {
    const auto& elements = value.fact.elements;
    return elements && elements->size() == 1 ? prover_.resolve(elements->front()) : Dim::unknown();
  }

  std::optional<Ramp> fromNode(const Node& node, const Shape& shape) {
    if (onlyReshapes(node.op)) return reshaped(read(*node.input(0)), shape);
    switch (node.op) {
      case Op::Range:
        return Ramp{shape, single(*node.input(0)), {single(*node.input(2))}};
      case Op::Cast:
        return node.output()->type() == DataType::Int64 ? read(*node.input(0)) : std::nullopt;
      case Op::Expand:
        return broadcast(read(*node.input(0)), shape);
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
        return combined(node.op, broadcast(read(*node.input(0)), shape), broadcast(read(*node.input(1)), shape));
      case Op::Slice:
        return sliced(node, shape);
      default:
        return std::nullopt;
    }
  }

  std::optional<Ramp> sliced(const Node& node, const Shape& shape) {
    const auto axes = slicedAxes(node);
    auto ramp = axes ? read(*node.input(0)) : std::nullopt;
    if (!ramp) return std::nullopt;
    for (const SlicedAxis& slice : *axes) {
      Dim& slope = ramp->slopes[slice.axis];
      ramp->offset = ramp->offset + sliceRange(slice, ramp->shape[slice.axis], prover_).first * slope;
      slope = slope * slice.step;
    }
    ramp->shape = shape;
    return ramp;
  }

  const Prover& prover_;
  int fuel_ = 32;
};

}  // namespace

std::optional<Ramp> rampOf(const Value& value, const Prover& prover) { return Reader(prover).read(value); }

std::optional<std::vector<Ramp>> coordinatesOf(const Value& indices, const Prover& prover) {
  const Shape* shape = indices.shape();
  const int64_t depth = shape != nullptr && !shape->empty() ? shape->back().constant().value_or(0) : 0;
  if (depth < 1 || depth > kMostTrackedElements) return std::nullopt;
  const Shape grid = prover.resolve(Shape(shape->begin(), shape->end() - 1));
  const Node* concat = indices.producedBy(Op::Concat);
  const bool isJoined = concat != nullptr && axisOf(*concat, 0) == grid.size() && std::ssize(concat->inputs()) == depth;
  std::vector<Ramp> coordinates;
  for (int64_t k = 0; k < depth; ++k) {
    std::optional<Ramp> ramp;
    if (isJoined || depth == 1) {
      ramp = rampOf(isJoined ? *concat->input(static_cast<size_t>(k)) : indices, prover);
    } else if (indices.constant && indices.constant->count() <= kMostElements) {
      const Tensor column = viewed(*indices.constant, View::whole(indices.constant->dims()).sliced(grid.size(), k, 1));
      ramp = rampOfNumbers(column.integers(), column.dims());
    }
    ramp = reshaped(ramp, grid);
    if (!ramp) return std::nullopt;
    coordinates.push_back(std::move(*ramp));
  }
  return coordinates;
}

}  // namespace onnxslim
