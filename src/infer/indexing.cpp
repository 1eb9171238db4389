#include <algorithm>

#include "infer/context.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

Shape elementsAt(const Shape& elements, const View& view) {
  Shape picked;
  for (const int64_t index : view.indices()) picked.push_back(elements[static_cast<size_t>(index)]);
  return picked;
}

std::optional<Shape> rankOnly(const Shape* shape) {
  return shape != nullptr ? std::optional(Shape(shape->size(), Dim::unknown())) : std::nullopt;
}

void inferSlice(InferContext& context) {
  const auto axes = slicedAxes(context.node);
  if (!axes) return void(context.give(rankOnly(context.shape())));
  Shape shape = *context.shape();
  const auto dims = context.fact(0).elements ? context.fact(0).staticDims() : std::nullopt;
  std::optional<View> view = dims ? std::optional(View::whole(*dims)) : std::nullopt;
  for (const SlicedAxis& slice : *axes) {
    const SliceRange range = sliceRange(slice, shape[slice.axis], context.prover);
    shape[slice.axis] = range.length;
    if (!range.first.isConstant() || !range.length.isConstant()) view.reset();
    if (view) view = view->sliced(slice.axis, range.first.offset(), range.length.offset(), slice.step);
  }
  Fact& result = context.give(std::move(shape));
  if (view) result.elements = elementsAt(*context.fact(0).elements, *view);
}

/// Joins tensors of static shapes, each of which has `blocks` runs of elements.
Shape interleave(const std::vector<Shape>& parts, size_t blocks) {
  Shape joined;
  for (size_t block = 0; block < blocks; ++block) {
    for (const Shape& part : parts) {
      const auto run = std::span(part).subspan(block * (part.size() / blocks), part.size() / blocks);
      joined.insert(joined.end(), run.begin(), run.end());
    }
  }
  return joined;
}

void inferGather(InferContext& context) {
  const auto axis = axisOf(context.node, 0);
  if (!axis || context.shape(1) == nullptr) return void(context.give(std::nullopt));
  Shape shape = *context.shape();
  const auto position = shape.erase(shape.begin() + static_cast<ptrdiff_t>(*axis));
  shape.insert(position, context.shape(1)->begin(), context.shape(1)->end());
  Fact& result = context.give(std::move(shape));

  const auto dims = context.fact(0).elements ? context.fact(0).staticDims() : std::nullopt;
  const auto indices = dims ? context.fact(1).constantElements() : std::nullopt;
  if (!indices) return;
  std::vector<Shape> parts;
  for (const int64_t index : *indices) {
    const auto at = normalizeAxis(index, static_cast<size_t>((*dims)[*axis]));
    if (!at) return;
    parts.push_back(
        elementsAt(*context.fact(0).elements, View::whole(*dims).sliced(*axis, static_cast<int64_t>(*at), 1)));
  }
  const int64_t blocks = elementCount(std::span(*dims).first(*axis)).value_or(INT64_MAX);
  if (blocks <= kMostTrackedElements) result.elements = interleave(parts, static_cast<size_t>(blocks));
}

void inferGatherNd(InferContext& context) {
  const int64_t depth = context.dim(1, -1).constant().value_or(-1);
  const int64_t batch = context.node.intAttribute("batch_dims", 0);
  const Shape* data = context.shape();
  if (data == nullptr || depth < 0 || batch < 0 || batch > std::ssize(*data) - depth)
    return void(context.give(std::nullopt));
  Shape shape(context.shape(1)->begin(), context.shape(1)->end() - 1);
  shape.insert(shape.end(), data->begin() + batch + depth, data->end());
  context.give(std::move(shape));
}

void trackConcat(InferContext& context, size_t axis) {
  const auto dims = context.results[0].staticDims();
  if (!dims || elementCount(*dims).value_or(INT64_MAX) > kMostTrackedElements || elementCount(*dims) == 0) return;
  std::vector<Shape> parts;
  for (const Value* input : context.node.inputs()) {
    auto elements = elementsOf(input);
    if (!elements) return;
    parts.push_back(std::move(*elements));
  }
  context.results[0].elements =
      interleave(parts, static_cast<size_t>(elementCount(std::span(*dims).first(axis)).value_or(0)));
}

void inferConcat(InferContext& context) {
  const Values& inputs = context.node.inputs();
  // ONNX Runtime lets an empty input have any other dims, so the model is one that is known not to be empty.
  const auto isEmpty = [](const Value* input) { return std::ranges::count(*input->shape(), Dim(0)) > 0; };
  const auto isRanked = [](const Value* input) { return input != nullptr && input->shape() != nullptr; };
  auto model = std::ranges::find_if(inputs, [&](const Value* input) { return isRanked(input) && !isEmpty(input); });
  if (model == inputs.end()) model = std::ranges::find_if(inputs, isRanked);
  if (model == inputs.end()) return void(context.give(std::nullopt));
  Shape shape = *(*model)->shape();
  const auto axis = normalizeAxis(context.node.intAttribute("axis", 0), shape.size());
  if (!axis) return void(context.give(std::nullopt));
  Dim length = 0;
  for (const Value* input : inputs) {
    const bool fits = isRanked(input) && input->shape()->size() == shape.size();
    length = length + (fits ? (*input->shape())[*axis] : Dim::unknown());
    for (size_t i = 0; fits && !isEmpty(input) && i < shape.size(); ++i) {
      if (i != *axis) context.prover.assumeEqual(shape[i], (*input->shape())[i]);
    }
  }
  shape[*axis] = length;
  context.giveAs((*model)->type(), std::move(shape));
  trackConcat(context, *axis);
}

Shape splitLengths(const InferContext& context, const Dim& size) {
  const int64_t count = std::ssize(context.node.outputs);
  Shape lengths(static_cast<size_t>(count), Dim::unknown());
  const auto given = listOperand(context.node, "split", 1);
  if (given && std::ssize(*given) == count) return *given;
  if (!given || !given->empty() || context.node.intAttribute("num_outputs", count) != count) return lengths;
  const bool mayBeUneven = context.node.findAttribute("num_outputs") != nullptr;
  std::ranges::fill(lengths, mayBeUneven ? ceilDiv(size, count) : floorDiv(size, count));
  if (mayBeUneven) lengths.back() = size - lengths.front() * (count - 1);
  return lengths;
}

void inferSplit(InferContext& context) {
  const auto axis = axisOf(context.node, 0);
  for (size_t i = 0; i < context.node.outputs.size(); ++i) context.give(std::nullopt, i);
  if (!axis) return;
  Shape shape = *context.shape();
  const Dim size = shape[*axis];
  const auto dims = context.fact(0).elements ? context.fact(0).staticDims() : std::nullopt;
  Dim start = 0;
  size_t output = 0;
  for (const Dim& length : splitLengths(context, size)) {
    shape[*axis] = length;
    Fact& result = context.give(shape, output++);
    const Dim end = start + length;
    if (dims && start.constant() >= 0 && length.constant() >= 0 && context.prover.atLeast(size, end)) {
      result.elements =
          elementsAt(*context.fact(0).elements, View::whole(*dims).sliced(*axis, start.offset(), length.offset()));
    }
    start = end;
  }
  context.prover.assumeEqual(start, size);
}

void inferTopK(InferContext& context) {
  const auto axis = axisOf(context.node, -1);
  std::optional<Shape> shape = axis ? context.fact(0).shape : std::nullopt;
  const auto& given = context.fact(1).elements;
  if (shape) (*shape)[*axis] = given && given->size() == 1 ? given->front() : Dim::unknown();
  if (const auto* count = context.node.attribute<int64_t>("k"); shape && count != nullptr) (*shape)[*axis] = *count;
  context.give(shape);
  context.giveAs(DataType::Int64, shape, 1);
}

}  // namespace

bool inferIndexing(InferContext& context) {
  switch (context.node.op) {
    case Op::Slice:
      inferSlice(context);
      break;
    case Op::Gather:
      inferGather(context);
      break;
    case Op::GatherND:
      inferGatherNd(context);
      break;
    case Op::GatherElements:
      context.give(context.fact(1).shape);
      break;
    case Op::Concat:
      inferConcat(context);
      break;
    case Op::Split:
      inferSplit(context);
      break;
    case Op::TopK:
      inferTopK(context);
      break;
    default:
      return false;
  }
  return true;
}

}  // namespace onnxslim
