#include <algorithm>

#include "infer/context.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

void giveReshaped(InferContext& context, std::optional<Shape> shape) {
  context.give(std::move(shape)).elements = context.fact(0).elements;
}

/// The elements of the result, as a view of those of the first input.
void pickElements(InferContext& context, const std::function<View(const View&)>& viewOf) {
  const auto& source = context.fact(0).elements;
  const auto sourceDims = context.fact(0).staticDims();
  const auto dims = context.results[0].staticDims();
  if (!source || !sourceDims || !dims || elementCount(*dims).value_or(INT64_MAX) > kMostTrackedElements) return;
  auto& elements = context.results[0].elements.emplace();
  for (const int64_t index : viewOf(View::whole(*sourceDims)).indices())
    elements.push_back((*source)[static_cast<size_t>(index)]);
}

/// A target of 0 copies the input's dim, and a computed target may well be 0.
Dim reshapedDim(InferContext& context, const Dim& target, size_t axis) {
  Learner& prover = context.prover;
  if (!prover.atLeast(target, 0)) return Dim::unknown();
  if (context.node.intAttribute("allowzero", 0) != 0 || prover.atLeast(target, 1)) return target;
  const Shape* input = context.shape();
  if (input == nullptr) return Dim::unknown();
  if (axis >= input->size()) {
    prover.assumeAtLeast(target, 1);
    return target;
  }
  const Dim& copied = (*input)[axis];
  if (target == 0) return copied;
  return prover.zeroImplies(target, copied) ? target : target + copied * (1 - prover.min(target, 1));
}

/// The dim that a -1 stands for. The division is exact, so a later node that fixes this dim also fixes the total.
Dim solvedDim(const Dim& total, const Dim& others, Learner& prover) {
  Dim dim = floorDiv(total, others);
  const auto least = dim.isKnown() && !dim.isConstant() ? prover.lowest(dim) : std::nullopt;
  if (least && prover.atLeast(*least, dim)) prover.assumeEqual(total, others * *least);
  return dim;
}

void inferReshape(InferContext& context) {
  const auto target = elementsOf(context.node.input(1));
  if (!target) return giveReshaped(context, std::nullopt);
  Learner& prover = context.prover;
  Shape shape;
  Dim others = 1;
  for (size_t i = 0; i < target->size(); ++i) {
    shape.push_back(reshapedDim(context, prover.resolve((*target)[i]), i));
    if (shape.back().isKnown()) others = others * shape.back();
  }
  const auto isOpen = [](const Dim& dim) { return !dim.isKnown(); };
  const auto open = std::ranges::count_if(shape, isOpen);
  const Dim total = context.shape() != nullptr ? prover.resolve(product(*context.shape())) : Dim::unknown();
  if (open == 0) prover.assumeEqual(total, others);
  if (std::ranges::count(*target, Dim(-1)) == 1) {
    for (const Dim& dim : shape) prover.assumeAtLeast(dim, 1);  // or the runtime could not solve for -1
  }
  others = prover.resolve(others);
  // The product of positive dims may be a polynomial of which that cannot be proven.
  const auto isPositive = [&](const Dim& dim) { return isOpen(dim) || prover.atLeast(dim, 1); };
  if (open == 1 && (std::ranges::all_of(shape, isPositive) || prover.atLeast(others, 1)))
    *std::ranges::find_if(shape, isOpen) = solvedDim(prover.resolve(total), others, prover);
  giveReshaped(context, std::move(shape));
}

std::optional<Shape> flattened(const InferContext& context) {
  const Shape* shape = context.shape();
  if (shape == nullptr) return Shape(2, Dim::unknown());
  const int64_t axis = context.node.intAttribute("axis", 1);
  const auto split = axis == std::ssize(*shape) ? shape->size() : normalizeAxis(axis, shape->size());
  if (!split) return std::nullopt;
  return Shape{product(std::span(*shape).first(*split)), product(std::span(*shape).subspan(*split))};
}

std::optional<Shape> squeezed(InferContext& context) {
  const Shape* shape = context.shape();
  const auto given = constantListOperand(context.node, "axes", 1);
  const auto axes = shape != nullptr && given ? normalizeAxes(*given, shape->size()) : std::nullopt;
  // An empty list means all axes to ONNX Runtime, and none to the standard.
  if (!axes || (axes->empty() && context.node.input(1) != nullptr)) return std::nullopt;
  Shape result;
  for (size_t i = 0; i < shape->size(); ++i) {
    const Dim dim = context.prover.resolve((*shape)[i]);
    if (axes->empty() && dim != 1 && !context.prover.differs(dim, 1)) return std::nullopt;
    if (axes->empty() ? dim == 1 : std::ranges::count(*axes, i) > 0) {
      context.prover.assumeEqual(dim, 1);
    } else {
      result.push_back(dim);
    }
  }
  return result;
}

std::optional<Shape> unsqueezed(const InferContext& context) {
  const Shape* shape = context.shape();
  const auto given = constantListOperand(context.node, "axes", 1);
  auto axes = shape != nullptr && given ? normalizeAxes(*given, shape->size() + given->size()) : std::nullopt;
  if (!axes) return std::nullopt;
  std::ranges::sort(*axes);
  Shape result = *shape;
  for (const size_t axis : *axes) result.insert(result.begin() + static_cast<ptrdiff_t>(axis), 1);
  return result;
}

void inferTranspose(InferContext& context) {
  const auto permutation = permutationOf(context.node);
  if (!permutation) return void(context.give(std::nullopt));
  Shape shape;
  for (const int64_t axis : *permutation) shape.push_back(context.dim(0, axis));
  context.give(std::move(shape));
  pickElements(context, [&](const View& view) { return view.permuted(*permutation); });
}

void inferExpand(InferContext& context) {
  auto target = elementsOf(context.node.input(1));
  for (size_t i = 0; target && i < target->size(); ++i) {
    if (!context.prover.atLeast((*target)[i], 0)) (*target)[i] = Dim::unknown();
  }
  const auto dims = context.give(context.broadcast(context.shape(), target ? &*target : nullptr)).staticDims();
  const auto own = context.fact(0).staticDims();
  const auto fits = [](int64_t part, int64_t whole) { return part == 1 || part == whole; };
  if (dims && own && std::ranges::equal(*own, std::span(*dims).last(own->size()), fits)) {
    pickElements(context, [&](const View& view) { return view.broadcastTo(*dims); });
  }
}

void inferTile(InferContext& context) {
  const auto repeats = elementsOf(context.node.input(1));
  std::optional<Shape> shape = context.fact(0).shape;
  const bool fits = shape && repeats && repeats->size() == shape->size();
  for (size_t i = 0; shape && i < shape->size(); ++i) (*shape)[i] = fits ? (*shape)[i] * (*repeats)[i] : Dim::unknown();
  context.give(std::move(shape));
  const auto counts = fits ? constants(*repeats) : std::nullopt;
  if (counts && elementCount(*counts)) pickElements(context, [&](const View& view) { return view.tiled(*counts); });
}

void inferPad(InferContext& context) {
  const auto pads = paddingOf(context.node);
  std::optional<Shape> shape = context.fact(0).shape;
  for (size_t i = 0; shape && i < shape->size(); ++i) {
    (*shape)[i] = pads ? (*shape)[i] + (*pads)[i] + (*pads)[i + shape->size()] : Dim::unknown();
  }
  context.give(std::move(shape));
}

void inferShape(InferContext& context) {
  const Shape* shape = context.shape();
  if (shape == nullptr) return void(context.giveAs(DataType::Int64, Shape{Dim::unknown()}));
  const int64_t rank = std::ssize(*shape);
  const auto clamp = [&](int64_t index) { return std::clamp<int64_t>(index < 0 ? index + rank : index, 0, rank); };
  const int64_t start = clamp(context.node.intAttribute("start", 0));
  const int64_t end = std::max(start, clamp(context.node.intAttribute("end", rank)));
  context.giveAs(DataType::Int64, Shape{end - start}).elements = Shape(shape->begin() + start, shape->begin() + end);
}

void inferConstantOfShape(InferContext& context) {
  const auto* value = context.node.attribute<Tensor>("value");
  Fact& result = context.giveAs(value != nullptr ? value->type() : DataType::Float, elementsOf(context.node.input(0)));
  const auto dims = result.staticDims();
  const int64_t count = dims ? elementCount(*dims).value_or(INT64_MAX) : INT64_MAX;
  if (count <= kMostTrackedElements && value != nullptr && tracksElements(value->type()) && value->count() == 1) {
    result.elements = Shape(static_cast<size_t>(count), value->integers()[0]);
  }
}

void inferRange(InferContext& context) {
  const auto scalar = [&](size_t input) {
    const auto& elements = context.fact(input).elements;
    return elements && elements->size() == 1 ? elements->front() : Dim::unknown();
  };
  const Dim start = scalar(0);
  const Dim span = scalar(1) - start;
  const Dim step = scalar(2);
  const Dim count = context.prover.atLeast(step, 1) ? ceilDiv(span, step)
                                                    : ceilDiv(-span, step.isConstant() ? -step : Dim::unknown());
  const Dim length = context.prover.max(count, 0);
  Fact& result = context.give(Shape{length});
  if (length.constant().value_or(INT64_MAX) > kMostTrackedElements) return;
  result.elements.emplace();
  for (int64_t i = 0; i < length.offset(); ++i) result.elements->push_back(start + step * i);
}

}  // namespace

bool inferLayout(InferContext& context) {
  switch (context.node.op) {
    case Op::Identity:
      context.results[0] = context.fact(0);
      break;
    case Op::OptionalHasElement:
      context.results[0] = Fact::tensor(DataType::Bool, Shape());
      break;
    case Op::OptionalGetElement:
      if (const Node* wrapper = context.node.input(0)->producedBy(Op::Optional);
          wrapper != nullptr && wrapper->input(0) != nullptr)
        context.results[0] = wrapper->input(0)->fact;
      break;
    case Op::Constant:
      if (const auto value = constantValue(context.node)) context.results[0] = Fact::of(*value);
      break;
    case Op::Reshape:
      inferReshape(context);
      break;
    case Op::Flatten:
      giveReshaped(context, flattened(context));
      break;
    case Op::Squeeze:
      giveReshaped(context, squeezed(context));
      break;
    case Op::Unsqueeze:
      giveReshaped(context, unsqueezed(context));
      break;
    case Op::Transpose:
      inferTranspose(context);
      break;
    case Op::Expand:
      inferExpand(context);
      break;
    case Op::Tile:
      inferTile(context);
      break;
    case Op::Pad:
      inferPad(context);
      break;
    case Op::Shape:
      inferShape(context);
      break;
    case Op::Size:
      context.giveAs(DataType::Int64, Shape()).elements =
          Shape{context.shape() != nullptr ? product(*context.shape()) : Dim::unknown()};
      break;
    case Op::ConstantOfShape:
      inferConstantOfShape(context);
      break;
    case Op::Range:
      inferRange(context);
      break;
    default:
      return false;
  }
  return true;
}

}  // namespace onnxslim
