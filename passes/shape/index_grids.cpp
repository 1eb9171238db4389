#include <algorithm>

#include "infer/operands.hpp"
#include "infer/parts.hpp"
#include "infer/ramp.hpp"
#include "ir/build.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"
#include "shape/shape.hpp"

namespace onnxslim {
namespace {

/// A run of indices on each of a tensor's first axes.
struct Box {
  Shape starts;
  Shape sizes;
};

/// The box that the coordinates count through, once and in row-major order.
std::optional<Box> boxOf(const std::vector<Ramp>& coordinates, const Prover& prover) {
  const Shape& grid = coordinates.front().shape;
  const auto counts = [](const Dim& dim) { return dim != 1; };
  auto next = std::ranges::find_if(grid, counts);
  Box box;
  for (const Ramp& ramp : coordinates) {
    Shape slopes(grid.size());
    box.sizes.emplace_back(1);
    if (ramp.slopes != slopes && next != grid.end()) {
      slopes[static_cast<size_t>(next - grid.begin())] = 1;
      box.sizes.back() = *next;
      next = std::find_if(next + 1, grid.end(), counts);
    }
    if (ramp.slopes != slopes || !prover.atLeast(ramp.offset, 0)) return std::nullopt;
    box.starts.push_back(ramp.offset);
  }
  return next == grid.end() ? std::optional(box) : std::nullopt;
}

/// Replaces a node that reads the box out of `data`, and fails if the box does not lie within it.
Verdict sliceBox(Node& node, Value* data, const Box& box, const Prover& prover, Patch& patch) {
  if (patch.opset() < 10 || data->shape()->size() < box.sizes.size()) return Verdict::noMatch();
  Shape shape = *data->shape();
  Shape starts;
  Shape ends;
  Ints axes;
  for (size_t i = 0; i < box.sizes.size(); ++i) {
    if (box.starts[i] == 0 && prover.equal(box.sizes[i], shape[i])) continue;
    // No index is checked while the box is empty.
    const auto isPositive = [&](const Dim& size) { return &size == &box.sizes[i] || prover.atLeast(size, 1); };
    if (!std::ranges::all_of(box.sizes, isPositive) && !prover.atLeast(shape[i], box.starts[i] + box.sizes[i]))
      return Verdict::noMatch();
    starts.push_back(box.starts[i]);
    ends.push_back(box.starts[i] + box.sizes[i]);
    axes.push_back(static_cast<int64_t>(i));
    shape[i] = box.sizes[i];
  }
  const Shape wanted = prover.resolve(*node.output()->shape());
  // A table takes the result's leading axis for free.
  if (data->constant && wanted.size() == shape.size() + 1 && wanted[0] == 1 && mayCopyWeight(*data, node)) {
    Ints dims = data->constant->dims();
    dims.insert(dims.begin(), 1);
    data = patch.constant(data->constant->reshaped(dims), data->name);
    shape.insert(shape.begin(), 1);
    for (int64_t& axis : axes) ++axis;
  }
  if (!axes.empty()) {
    ShapeBuilder builder(patch, prover);
    builder.offerBehind(node.input(1));
    const Values inputs{data, builder.list(starts), builder.list(ends), patch.list(axes)};
    if (std::ranges::count(inputs, nullptr) > 0) return Verdict::noMatch();
    data = patch.add(Op::Slice, inputs);
    data->fact.shape = shape;
  }
  return replaceIfGains(node, Relayout(patch, prover).reshape(data, wanted), patch);
}

Verdict readBox(Node& node, Value* data, const std::optional<Box>& box, Patch& patch, bool needsAllRows = false) {
  if (!box || data->shape()->size() < box->sizes.size()) return Verdict::noMatch();
  if (needsAllRows && !patch.prover().equal(data->shape()->front(), box->sizes[0])) return Verdict::noMatch();
  return sliceBox(node, data, *box, patch.prover(), patch);
}

/// `flat[row * width + column]`. Only the last row's indices are checked, so every row must be read.
Verdict readFlattened(Node& gather, const Ramp& index, Patch& patch) {
  const Prover& prover = patch.prover();
  const Node* flatten = gather.input(0)->producer;
  if (flatten == nullptr || !onlyReshapes(flatten->op) || !flatten->input(0)->fact.hasRank(2) || index.offset != 0)
    return Verdict::noMatch();
  const Shape matrix = prover.resolve(*flatten->input(0)->shape());
  const Shape& flat = *gather.input(0)->shape();
  if (!prover.equal(product(std::span(flat).subspan(1)), 1)) return Verdict::noMatch();
  std::vector<Ramp> coordinates(2, {index.shape, 0, Shape(index.shape.size())});
  for (size_t i = 0; i < index.slopes.size(); ++i) {
    const bool countsRows = index.slopes[i] == matrix[1];
    coordinates[countsRows ? 0 : 1].slopes[i] = countsRows ? 1 : index.slopes[i];
  }
  return readBox(gather, flatten->input(0), boxOf(coordinates, prover), patch, true);
}

/// Whether a Slice beside the scatter reads the part that it overwrites, so that one Split can serve both.
bool isAlsoRead(const Part& part, const Prover& prover) {
  constexpr size_t kMostReaders = 32;
  const std::vector<Use>& uses = part.whole->uses();
  return uses.size() <= kMostReaders && std::ranges::any_of(uses, [&](const Use& use) {
           const auto read =
               use.node->op == Op::Slice && use.index == 0 ? partOf(*use.node->output(), prover) : std::nullopt;
           return read && read->isRun() && read->axis == part.axis && read->start == part.start &&
                  read->length == part.length;
         });
}

/// A ScatterND that overwrites a run along one axis is a Concat of the updates with what stays.
Verdict writeBox(Node& scatter, const Box& box, Patch& patch) {
  const Prover& prover = patch.prover();
  Value* data = scatter.input(0);
  Shape shape = *data->shape();
  if (scatter.stringAttribute("reduction", "none") != "none" || box.sizes.size() > shape.size())
    return Verdict::noMatch();
  std::vector<size_t> cut;
  for (size_t i = 0; i < box.sizes.size(); ++i) {
    if (box.starts[i] != 0 || !prover.equal(box.sizes[i], shape[i])) cut.push_back(i);
  }
  if (cut.empty()) return replaceIfGains(scatter, Relayout(patch, prover).reshape(scatter.input(2), shape), patch, 0);
  const size_t axis = cut.front();
  const auto numbers = constants(Shape{box.starts[axis], box.starts[axis] + box.sizes[axis], shape[axis]});
  if (cut.size() > 1 || !numbers || !std::ranges::is_sorted(*numbers)) return Verdict::noMatch();
  const auto [start, end, size] = std::tuple((*numbers)[0], (*numbers)[1], (*numbers)[2]);
  const auto along = static_cast<int64_t>(axis);
  shape[axis] = end - start;
  Values parts{Relayout(patch, prover).reshape(scatter.input(2), shape)};
  if (parts[0] == nullptr) return Verdict::noMatch();
  if (start > 0) parts.insert(parts.begin(), build::slice(patch, data, {0}, {start}, {along}));
  if (end < size) parts.push_back(build::slice(patch, data, {end}, {size}, {along}));
  patch.replace(scatter.output(), build::concat(patch, parts, along));
  const auto& indices = scatter.input(1)->constant;
  const bool pays =
      patch.gain() >= 0 || data->constant || (indices && indices->byteSize() > kGrowthAllowance) ||
      !patch.target().takes(Op::ScatterND) ||
      (parts[start > 0 ? 1 : 0] == scatter.input(2) && isAlsoRead({data, axis, start, end - start}, prover));
  return pays ? Verdict::rewrite() : Verdict::decline("a Concat of the parts would take more nodes");
}

Verdict removeGrid(Node& node, Patch& patch) {
  const Prover& prover = patch.prover();
  Value* data = node.input(0);
  if (data->shape() == nullptr || node.output()->shape() == nullptr || data->fact.elements) return Verdict::noMatch();
  if (node.op == Op::Gather) {
    const auto index = axisOf(node, 0) == 0 && !node.input(1)->constant ? rampOf(*node.input(1), prover) : std::nullopt;
    if (!index) return Verdict::noMatch();
    const auto box = boxOf({*index}, prover);
    return box ? readBox(node, data, box, patch) : readFlattened(node, *index, patch);
  }
  const auto coordinates = coordinatesOf(*node.input(1), prover);
  const auto box = coordinates ? boxOf(*coordinates, prover) : std::nullopt;
  if (!box || node.intAttribute("batch_dims", 0) != 0) return Verdict::noMatch();
  return node.op == Op::GatherND ? readBox(node, data, box, patch) : writeBox(node, *box, patch);
}

}  // namespace

Rule removeIndexGrids() {
  return shapeBased({"remove-index-grid", {Op::Gather, Op::GatherND, Op::ScatterND}, removeGrid});
}

}  // namespace onnxslim
