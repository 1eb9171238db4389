#include "fusion/attention/projections.hpp"

#include <algorithm>

#include "fusion/operands.hpp"
#include "rewrite/layouts.hpp"
#include "tensor/recipes.hpp"
#include "tensor/view.hpp"

namespace onnxslim::attention {
namespace {

/// Some columns of `x * weight + bias`.
struct Projection {
  Node* product;
  std::optional<Tensor> bias;
  Ints columns;
  /// `x` is [length, batch, width].
  bool isLengthFirst;
};

/// The columns that the last axis of a map takes once its heads are merged, if the other two only count rows.
std::optional<Ints> columnsOf(const Layout& layout, bool isLengthFirst, const Prover& prover) {
  const AxisMap whole(prover.resolve(*layout.source->shape()));
  const size_t batchAxis = isLengthFirst ? 1 : 0;
  std::optional<AxisMap> map = layout.map;
  if (const Shape split = map->shape(); split.size() == 4) {
    map = map->transposed({0, 2, 1, 3}).reshaped({split[0], split[2], split[1] * split[3]});
  }
  if (!map || map->axes().size() != 3) return std::nullopt;
  const auto& axes = map->axes();
  if (whole.axes().size() != 3 || axes[0] != whole.axes()[batchAxis] || axes[1] != whole.axes()[1 - batchAxis] ||
      !layout.map.offset().isConstant())
    return std::nullopt;
  View view{layout.map.offset().offset()};
  for (const AxisMap::Factor& factor : axes[2]) {
    if (!factor.size.isConstant() || !factor.stride.isConstant()) return std::nullopt;
    view.dims.push_back(factor.size.offset());
    view.strides.push_back(factor.stride.offset());
  }
  Ints columns = view.indices();
  return prover.atLeast(layout.source->shape()->back(), std::ranges::max(columns) + 1) ? std::optional(columns)
                                                                                       : std::nullopt;
}

std::optional<Projection> projectionOf(Value* input, const Prover& prover) {
  const std::vector<Layout> layouts = layoutsOf(input, prover, Through::Parts);
  if (layouts.empty()) return std::nullopt;
  const auto biased = asBiased(*layouts.back().source);
  Node* product = (biased ? biased->value : layouts.back().source)->producedBy(Op::MatMul);
  if (product == nullptr || !product->input(1)->constant || !product->input(1)->fact.hasRank(2)) return std::nullopt;
  for (const bool isLengthFirst : {false, true}) {
    auto columns = columnsOf(layouts.back(), isLengthFirst, prover);
    if (columns)
      return Projection{product, biased ? std::optional(biased->bias) : std::nullopt, std::move(*columns),
                        isLengthFirst};
  }
  return std::nullopt;
}

Tensor pick(const Tensor& tensor, const Ints& columns) {
  const size_t axis = tensor.rank() - 1;
  Ints dims = tensor.dims();
  dims[axis] = std::ssize(columns);
  const bool isRun =
      std::ranges::adjacent_find(columns, [](int64_t a, int64_t b) { return b != a + 1; }) == columns.end();
  if (isRun && dims == tensor.dims()) return tensor;
  return isRun ? viewed(tensor, View::whole(tensor.dims()).sliced(axis, columns[0], dims[axis]))
               : gathered(tensor, axis, columns, dims);
}

}  // namespace

std::optional<PackedProjections> packedProjectionsOf(const Node& attention, const Prover& prover) {
  std::vector<Projection> projections;
  for (size_t i = 0; i < 3; ++i) {
    auto projection = attention.input(i) != nullptr ? projectionOf(attention.input(i), prover) : std::nullopt;
    if (!projection || (i > 0 && (projection->product->input(0) != projections[0].product->input(0) ||
                                  projection->isLengthFirst != projections[0].isLengthFirst))) {
      return std::nullopt;
    }
    projections.push_back(std::move(*projection));
  }
  const Value& first = *projections[0].product->input(1);
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  std::vector<Node*> products;
  Ints widths;
  Ints allColumns;
  for (const auto& [product, bias, columns, isLengthFirst] : projections) {
    products.push_back(product);
    widths.push_back(std::ssize(columns));
    weights.push_back(pick(*product->input(1)->constant, columns));
    biases.push_back(bias ? pick(*bias, columns) : filled(first.type(), {widths.back()}, 0));
    if (product->input(1) == &first) allColumns.insert(allColumns.end(), columns.begin(), columns.end());
  }
  const bool isOneWeight = std::ssize(allColumns) == widths[0] + widths[1] + widths[2];
  return PackedProjections{
      products[0]->input(0),
      projections[0].isLengthFirst,
      isOneWeight ? pick(*first.constant, allColumns) : concatenated(weights, 1),
      concatenated(biases, 0),
      std::ranges::any_of(projections, [](const Projection& each) { return each.bias.has_value(); }),
      widths,
      products};
}

}  // namespace onnxslim::attention
