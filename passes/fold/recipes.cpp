#include "tensor/recipes.hpp"

#include <algorithm>

#include "fold/evaluate.hpp"
#include "infer/operands.hpp"
#include "tensor/view.hpp"

// A constant node may be invalid, in a branch that never runs. So nothing here trusts an index that it has not checked.
namespace onnxslim {
namespace {

bool broadcastsTo(const Ints& dims, const Ints& target) {
  return dims.size() <= target.size() && std::ranges::equal(dims, std::span(target).last(dims.size()),
                                                            [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

std::optional<View> sliceView(const Node& node, const Ints& dims) {
  const auto axes = slicedAxes(node);
  if (!axes) return std::nullopt;
  View view = View::whole(dims);
  for (const SlicedAxis& slice : *axes) {
    const SliceRange range = sliceRange(slice, dims[slice.axis], Prover(*node.graph));
    if (!range.first.isConstant() || !range.length.isConstant()) return std::nullopt;
    view = view.sliced(slice.axis, range.first.offset(), range.length.offset(), slice.step);
  }
  return view;
}

std::optional<View> viewOf(const Node& node, const Ints& dims, const Ints& target) {
  const View whole = View::whole(dims);
  if (node.op == Op::Slice) return sliceView(node, dims);
  if (node.op == Op::Expand)
    return broadcastsTo(dims, target) ? std::optional(whole.broadcastTo(target)) : std::nullopt;
  if (node.op == Op::Transpose) {
    const auto permutation = permutationOf(node);
    return permutation ? std::optional(whole.permuted(*permutation)) : std::nullopt;
  }
  const auto repeats = node.op == Op::Tile ? constantListOperand(node, "", 1) : std::nullopt;
  return repeats && repeats->size() == dims.size() && elementCount(*repeats) ? std::optional(whole.tiled(*repeats))
                                                                             : std::nullopt;
}

std::optional<Tensor> concatenation(const Node& node, const Ints& dims) {
  const auto axis = normalizeAxis(node.intAttribute("axis", 0), dims.size());
  std::vector<Tensor> parts;
  for (const Value* input : node.inputs()) {
    if (!axis || input == nullptr || input->constant->rank() != dims.size() || input->type() != node.input(0)->type())
      return std::nullopt;
    Ints expected = dims;
    expected[*axis] = input->constant->dims()[*axis];
    if (expected != input->constant->dims()) return std::nullopt;
    parts.push_back(*input->constant);
  }
  return concatenated(parts, axis.value());
}

std::optional<Tensor> gathering(const Node& node, const Tensor& data, const Ints& dims) {
  constexpr int64_t kMostIndices = 65536;
  const auto axis = axisOf(node, 0);
  const Tensor& given = *node.input(1)->constant;
  if (!axis || !isInteger(given.type()) || given.count() > kMostIndices) return std::nullopt;
  Ints indices = given.integers();
  for (int64_t& index : indices) {
    const auto position = normalizeAxis(index, static_cast<size_t>(data.dims()[*axis]));
    if (!position) return std::nullopt;
    index = static_cast<int64_t>(*position);
  }
  return gathered(data, *axis, std::move(indices), dims);
}

Results splitting(const Node& node, const Tensor& data) {
  const auto axis = axisOf(node, 0);
  Results results;
  int64_t start = 0;
  for (const Value* output : node.outputs) {
    const auto dims = output != nullptr ? output->fact.staticDims() : std::nullopt;
    if (!axis || !dims || (*dims)[*axis] > data.dims()[*axis] - start) return {};
    results.emplace_back(viewed(data, View::whole(data.dims()).sliced(*axis, start, (*dims)[*axis])));
    start += (*dims)[*axis];
  }
  return results;
}

std::optional<Tensor> filling(const Node& node, const Ints& dims) {
  const auto* given = node.attribute<Tensor>("value");
  const Tensor fill = given != nullptr ? *given : Tensor::scalar(DataType::Float, 0);
  if (fill.count() != 1 || bytesOf(fill.type()) == 0) return std::nullopt;
  return viewed(fill.reshaped({}), View::whole({}).broadcastTo(dims));
}

std::optional<Tensor> onlyResult(const Node& node, const Tensor& data, const Ints& dims) {
  const DataType type = node.output()->type();
  if (onlyReshapes(node.op))
    return elementCount(dims) == data.count() ? std::optional(data.reshaped(dims)) : std::nullopt;
  if (bytesOf(data.type()) == 0) return std::nullopt;
  if (node.op == Op::ConstantOfShape) return filling(node, dims);
  if (node.op == Op::Concat) return concatenation(node, dims);
  if (node.op == Op::Gather) return gathering(node, data, dims);
  if (node.op == Op::Cast) {
    // Runtimes narrow a double in two steps, which rounds differently.
    const bool isDirect =
        isFloat(type) && isFloat(data.type()) && (data.type() != DataType::Double || type == DataType::Float);
    return isDirect ? std::optional(converted(data, type)) : std::nullopt;
  }
  const auto view = viewOf(node, data.dims(), dims);
  return view && elementCount(view->dims) == elementCount(dims) ? std::optional(viewed(data, *view).reshaped(dims))
                                                                : std::nullopt;
}

}  // namespace

bool hasRecipe(Op op) {
  return onlyReshapes(op) || op == Op::Transpose || op == Op::Slice || op == Op::Split || op == Op::Expand ||
         op == Op::Tile || op == Op::Concat || op == Op::Gather || op == Op::ConstantOfShape;
}

Results evaluateAsRecipe(const Node& node) {
  if ((!hasRecipe(node.op) && node.op != Op::Cast) || node.output() == nullptr) return {};
  const Tensor& data = *node.input(0)->constant;
  if (node.op == Op::Split) return bytesOf(data.type()) > 0 ? splitting(node, data) : Results();
  const auto dims = node.output()->fact.staticDims();
  const auto result = dims && elementCount(*dims) ? onlyResult(node, data, *dims) : std::nullopt;
  return result ? Results{result} : Results();
}

}  // namespace onnxslim
