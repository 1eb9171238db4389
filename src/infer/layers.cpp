#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "infer/context.hpp"
#include "infer/einsum.hpp"

namespace onnxslim {
namespace {

/// One spatial axis of a convolution or a pool.
struct Window {
  Dim extent;
  int64_t stride = 1;
  /// At both ends together, and at the beginning.
  Dim padding;
  int64_t leadingPadding = 0;
};

std::optional<std::vector<Window>> windowsOf(const Node& node, const Shape& kernel) {
  const size_t count = kernel.size();
  const Ints strides = node.intsAttribute("strides", Ints(count, 1));
  const Ints dilations = node.intsAttribute("dilations", Ints(count, 1));
  const Ints pads = node.intsAttribute("pads", Ints(2 * count, 0));
  if (strides.size() != count || dilations.size() != count || pads.size() != 2 * count) return std::nullopt;
  const bool isExplicit = node.stringAttribute("auto_pad", "NOTSET") == "NOTSET";
  std::vector<Window> windows;
  for (size_t i = 0; i < count; ++i) {
    if (strides[i] < 1 || (!isExplicit && (pads[i] != 0 || pads[i + count] != 0))) return std::nullopt;
    windows.push_back({(kernel[i] - 1) * dilations[i] + 1, strides[i], Dim(pads[i]) + pads[i + count], pads[i]});
  }
  return windows;
}

bool padsToSame(const Node& node) { return node.stringAttribute("auto_pad", "").starts_with("SAME"); }

Shape kernelOf(const InferContext& context, const Shape* weight) {
  if (weight != nullptr && weight->size() >= 2) return {weight->begin() + 2, weight->end()};
  const Ints given = context.node.intsAttribute("kernel_shape", {});
  return {given.begin(), given.end()};
}

using WindowRule = std::function<Dim(const Dim& size, const Window& window, size_t index)>;

std::optional<Shape> slide(InferContext& context, const Shape* weight, const Dim& channels, const WindowRule& rule) {
  const Shape kernel = kernelOf(context, weight);
  if (kernel.empty() || (context.shape() != nullptr && context.shape()->size() != kernel.size() + 2))
    return std::nullopt;
  const auto windows = windowsOf(context.node, kernel);
  Shape shape{context.dim(0, 0), channels};
  for (size_t i = 0; i < kernel.size(); ++i) {
    shape.push_back(windows ? rule(context.dim(0, static_cast<int64_t>(i) + 2), (*windows)[i], i) : Dim::unknown());
  }
  return shape;
}

std::optional<Shape> convTransposeShape(InferContext& context) {
  const Node& node = context.node;
  const Ints extra = node.intsAttribute("output_padding", {});
  const Ints given = node.intsAttribute("output_shape", {});
  const Dim channels = context.dim(1, 1) * node.intAttribute("group", 1);
  return slide(context, context.shape(1), channels, [&](const Dim& size, const Window& window, size_t i) {
    const int64_t added = i < extra.size() ? extra[i] : 0;
    if (node.findAttribute("output_shape") != nullptr)
      return context.fact(1).hasRank(given.size() + 2) && given[i] > 0 ? given[i] : Dim::unknown();
    // With a narrower kernel the padding would be negative, and runtimes differ on that.
    if (padsToSame(node))
      return added == 0 && context.prover.atLeast(window.extent, window.stride) ? size * window.stride : Dim::unknown();
    return (size - 1) * window.stride + added + window.extent - window.padding;
  });
}

/// Unknown wherever the standard, its inference and ONNX Runtime do not all agree.
std::optional<Shape> poolShape(InferContext& context) {
  const Node& node = context.node;
  return slide(context, nullptr, context.dim(0, 1), [&](const Dim& size, const Window& window, size_t) {
    const bool roundsUp = node.intAttribute("ceil_mode", 0) != 0;
    if (padsToSame(node)) {
      const bool isPlain =
          !roundsUp && std::ranges::all_of(node.intsAttribute("dilations", {}), [](int64_t d) { return d == 1; });
      return isPlain && context.prover.atLeast(size, 1) ? ceilDiv(size, window.stride) : Dim::unknown();
    }
    const Dim room = size + window.padding - window.extent;
    if (!context.prover.atLeast(room, window.stride == 1 ? -1 : 0)) return Dim::unknown();
    if (!roundsUp) return floorDiv(room, window.stride) + 1;
    const Dim steps = ceilDiv(room, window.stride);
    const bool lastWindowTouchesData = context.prover.atLeast(window.extent, window.padding + window.stride) ||
                                       context.prover.atLeast(size + window.leadingPadding, steps * window.stride + 1);
    return lastWindowTouchesData ? steps + 1 : Dim::unknown();
  });
}

/// Runtimes multiply in single precision, so only factors that are exact there give a formula.
Dim scaledDim(const Dim& size, double scale) {
  constexpr double kFinest = 64;
  if (!(scale > 0 && scale < 1e6)) return Dim::unknown();
  if (const auto fixed = size.constant()) {
    const double exact = std::floor(static_cast<double>(*fixed) * scale);
    const bool agrees = exact < 1e15 && exact == std::floor(static_cast<float>(*fixed) * static_cast<float>(scale));
    return agrees ? Dim(static_cast<int64_t>(exact)) : Dim::unknown();
  }
  const double steps = scale * kFinest;
  return steps == std::floor(steps) ? floorDiv(size * static_cast<int64_t>(steps), static_cast<int64_t>(kFinest))
                                    : Dim::unknown();
}

std::vector<double> scalesOf(const Node& node) {
  if (const auto* given = node.attribute<Attribute::Floats>("scales")) return {given->begin(), given->end()};
  const Value* input = node.input(node.op == Op::Resize && node.version >= 11 ? 2 : 1);
  const bool isKnown =
      input != nullptr && input->constant && isFloat(input->type()) && input->constant->count() <= kMostTrackedElements;
  const bool crops = node.stringAttribute("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  return isKnown && !crops ? input->constant->numbers() : std::vector<double>();
}

std::optional<Shape> resizeShape(const InferContext& context) {
  if (context.shape() == nullptr) return std::nullopt;
  Shape shape = *context.shape();
  Ints all(shape.size());
  std::iota(all.begin(), all.end(), 0);
  const auto axes = normalizeAxes(context.node.intsAttribute("axes", all), shape.size());
  if (!axes) return std::nullopt;
  const auto sizes = elementsOf(context.node.input(3));
  const bool stretches = context.node.stringAttribute("keep_aspect_ratio_policy", "stretch") == "stretch";
  const std::vector<double> scales = scalesOf(context.node);
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& dim = shape[(*axes)[i]];
    if (sizes && sizes->size() == axes->size() && stretches) {
      dim = (*sizes)[i];
    } else {
      dim = scales.size() == axes->size() ? scaledDim(dim, scales[i]) : Dim::unknown();
    }
  }
  return shape;
}

std::optional<Shape> reducedShape(const InferContext& context, const std::optional<std::vector<size_t>>& axes) {
  const bool keeps = context.node.intAttribute("keepdims", 1) != 0;
  if (context.shape() == nullptr || (!axes && !keeps)) return std::nullopt;
  if (!axes) return Shape(context.shape()->size(), Dim::unknown());
  Shape shape;
  for (size_t i = 0; i < context.shape()->size(); ++i) {
    const bool isReduced = std::ranges::count(*axes, i) > 0;
    if (keeps || !isReduced) shape.push_back(isReduced ? 1 : (*context.shape())[i]);
  }
  return shape;
}

void inferReduce(InferContext& context) {
  Fact& result = context.give(reducedShape(context, reducedAxes(context.node)));
  const auto& elements = context.fact(0).elements;
  if (!elements || elements->empty() || !result.shape || product(*result.shape) != 1) return;
  const Op op = context.node.op;
  if (op != Op::ReduceProd && op != Op::ReduceSum && op != Op::ReduceMax && op != Op::ReduceMin) return;
  Dim total = elements->front();
  for (const Dim& element : std::span(*elements).subspan(1)) {
    if (op == Op::ReduceProd || op == Op::ReduceSum) {
      total = op == Op::ReduceProd ? total * element : total + element;
    } else {
      total = op == Op::ReduceMax ? context.prover.max(total, element) : context.prover.min(total, element);
    }
  }
  result.elements = Shape{total};
}

std::optional<Shape> gemmShape(InferContext& context) {
  const int64_t rows = context.node.intAttribute("transA", 0) != 0 ? 1 : 0;
  const int64_t columns = context.node.intAttribute("transB", 0) != 0 ? 0 : 1;
  context.prover.assumeEqual(context.dim(0, 1 - rows), context.dim(1, 1 - columns));
  return Shape{context.dim(0, rows), context.dim(1, columns)};
}

std::optional<Shape> einsumShape(InferContext& context) {
  const auto equation = equationOf(context.node);
  if (!equation) return std::nullopt;
  std::map<char, Dim> dims;
  for (size_t input = 0; input < equation->operands.size(); ++input) {
    int64_t axis = 0;
    for (const char label : equation->operands[input]) {
      Dim& dim = dims.try_emplace(label, 1).first->second;
      dim = context.prover.assumeBroadcast(dim, context.dim(input, axis++));
    }
  }
  Shape shape;
  for (const char label : equation->result) shape.push_back(dims.at(label));
  return shape;
}

bool keepsShape(const Node& node) {
  switch (node.op) {
    case Op::BatchNormalization:
    case Op::LayerNormalization:
    case Op::Dropout:
      return node.outputs.size() == 1;
    case Op::Clip:
    case Op::CumSum:
    case Op::GroupNormalization:
    case Op::InstanceNormalization:
    case Op::LogSoftmax:
    case Op::RotaryEmbedding:
    case Op::ScatterND:
    case Op::Softmax:
    case Op::Trilu:
      return true;
    default:
      return node.op == Op::Standard && node.type == "MeanVarianceNormalization";
  }
}

void inferAttention(InferContext& context) {
  // All three have one rank, which may be known of only some.
  const bool isPacked = context.fact(0).hasRank(3) || context.fact(1).hasRank(3) || context.fact(2).hasRank(3);
  const auto heads = [&](const char* attribute, size_t input) {
    return isPacked ? Dim(context.node.intAttribute(attribute, 0)) : context.dim(input, 1);
  };
  const Dim keyHeads = heads("kv_num_heads", 1);
  const auto headSize = [&](size_t input) {
    return isPacked ? floorDiv(context.dim(input, -1), keyHeads) : context.dim(input, -1);
  };
  context.requireFittingCache();
  const Dim total = context.dim(1, -2) + context.pastLength();
  std::optional<Shape> shape = context.fact(0).shape;
  if (shape && !shape->empty()) shape->back() = isPacked ? heads("q_num_heads", 0) * headSize(2) : headSize(2);
  context.give(std::move(shape));
  for (const size_t i : {1UL, 2UL})
    context.giveAs(context.type(i), Shape{context.dim(0, 0), keyHeads, total, headSize(i)}, i);
  context.giveAs(context.type(0), Shape{context.dim(0, 0), heads("q_num_heads", 0), context.dim(0, -2), total}, 3);
}

}  // namespace

std::optional<Shape> matMulShape(InferContext& context, const Shape* a, const Shape* b) {
  if (a == nullptr || b == nullptr || a->empty() || b->empty()) return std::nullopt;
  const auto batchOf = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - std::min<ptrdiff_t>(2, std::ssize(shape)));
  };
  const Shape left = batchOf(*a);
  const Shape right = batchOf(*b);
  context.prover.assumeEqual(a->back(), (*b)[right.size()]);
  Shape shape = context.broadcast(&left, &right).value();
  if (a->size() > 1) shape.push_back((*a)[left.size()]);
  if (b->size() > 1) shape.push_back(b->back());
  return shape;
}

std::optional<Shape> convShape(InferContext& context, size_t weightInput) {
  const Node& node = context.node;
  context.prover.assumeEqual(context.dim(0, 1), context.dim(weightInput, 1) * node.intAttribute("group", 1));
  return slide(context, context.shape(weightInput), context.dim(weightInput, 0),
               [&](const Dim& size, const Window& window, size_t) {
                 if (padsToSame(node))
                   return context.prover.atLeast(size, 1) ? ceilDiv(size, window.stride) : Dim::unknown();
                 const Dim room = size + window.padding - window.extent;
                 context.prover.assumeAtLeast(room, 0);
                 return floorDiv(room, window.stride) + 1;
               });
}

bool inferLayer(InferContext& context) {
  const Node& node = context.node;
  switch (node.op) {
    case Op::MatMul:
    case Op::MatMulInteger:
      context.give(matMulShape(context, context.shape(0), context.shape(1)));
      break;
    case Op::QLinearMatMul:
      context.giveAs(context.type(7), matMulShape(context, context.shape(0), context.shape(3)));
      break;
    case Op::Gemm:
      context.give(gemmShape(context));
      break;
    case Op::Einsum:
      context.give(einsumShape(context));
      break;
    case Op::Conv:
    case Op::ConvInteger:
      context.give(convShape(context, 1));
      break;
    case Op::QLinearConv:
      context.giveAs(context.type(7), convShape(context, 3));
      break;
    case Op::ConvTranspose:
      context.give(convTransposeShape(context));
      break;
    case Op::AveragePool:
    case Op::LpPool:
    case Op::MaxPool:
      context.giveAs(DataType::Int64, context.give(poolShape(context)).shape, 1);
      break;
    case Op::Resize:
    case Op::Upsample:
      context.give(resizeShape(context));
      break;
    case Op::ReduceMax:
    case Op::ReduceMean:
    case Op::ReduceMin:
    case Op::ReduceProd:
    case Op::ReduceSum:
      inferReduce(context);
      break;
    case Op::RMSNormalization:
      context.giveAs(context.type(1), context.fact(0).shape);
      break;
    case Op::Attention:
      inferAttention(context);
      break;
    default:
      if (!keepsShape(node)) return false;
      context.giveLikeInput();
  }
  if (node.op == Op::MatMulInteger || node.op == Op::ConvInteger) context.results[0].type = DataType::Int32;
  return true;
}

}  // namespace onnxslim
