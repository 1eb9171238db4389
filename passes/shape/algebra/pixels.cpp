#include <algorithm>

#include "rewrite/layouts.hpp"
#include "shape/shape.hpp"

// Chains of layout nodes that rearrange or repeat the pixels of an image, and for which ONNX has an operator.
namespace onnxslim {
namespace {

int64_t ratioOf(const Dim& larger, const Dim& smaller) {
  constexpr int64_t kLargest = 1024;
  const auto ratio = divideExactly(larger, smaller);
  return ratio && ratio->constant() >= 1 && ratio->constant() <= kLargest ? ratio->offset() : 0;
}

/// Whether the layout cuts its source into these pieces, reorders them, and joins them again.
bool shuffles(const Layout& layout, const Shape& pieces, const Ints& order) {
  return AxisMap(pieces).transposed(order).reshaped(layout.map.shape()) == layout.map;
}

Value* asDepthToSpace(const Layout& layout, const Shape& from, const Shape& to, Patch& patch) {
  const int64_t block = ratioOf(to[2], from[2]);
  if (block < 2 || to != Shape{from[0], to[1], from[2] * block, from[3] * block} || from[1] != to[1] * block * block)
    return nullptr;
  if (shuffles(layout, {from[0], block, block, to[1], from[2], from[3]}, {0, 3, 4, 1, 5, 2}))
    return patch.add(Op::DepthToSpace, {layout.source}, {{"blocksize", block}});
  if (patch.opset() >= 11 && shuffles(layout, {from[0], to[1], block, block, from[2], from[3]}, {0, 1, 4, 2, 5, 3}))
    return patch.add(Op::DepthToSpace, {layout.source}, {{"blocksize", block}, {"mode", std::string("CRD")}});
  return nullptr;
}

Value* asSpaceToDepth(const Layout& layout, const Shape& from, const Shape& to, Patch& patch) {
  const int64_t block = ratioOf(from[2], to[2]);
  const bool fits = block >= 2 && from == Shape{to[0], from[1], to[2] * block, to[3] * block} &&
                    to[1] == from[1] * block * block &&
                    shuffles(layout, {from[0], from[1], to[2], block, to[3], block}, {0, 3, 5, 1, 2, 4});
  return fits ? patch.add(Op::SpaceToDepth, {layout.source}, {{"blocksize", block}}) : nullptr;
}

/// Rows and columns must both repeat. Where one axis alone does, it may as well count the heads of an attention.
Value* asUpsampling(const Layout& layout, const Shape& from, const Shape& to, Patch& patch) {
  std::optional<AxisMap> map = layout.map;
  std::vector<double> scales;
  for (size_t axis = 0; axis < from.size() && map; ++axis) {
    scales.push_back(static_cast<double>(ratioOf(to[axis], from[axis])));
    if (scales.back() != 1) map = map->withoutInnerRepeat(axis);
  }
  if (patch.opset() < 10 || map != AxisMap(from) || std::ranges::count(scales, 0) > 0) return nullptr;
  if (scales[0] != 1 || scales[2] == 1 || (scales[1] == 1) == (scales[3] == 1)) return nullptr;
  Value* factors = patch.constant(Tensor::ofNumbers(DataType::Float, {std::ssize(scales)}, scales));
  if (patch.opset() == 10) return patch.add(Op::Resize, {layout.source, factors});
  Value* region = patch.opset() < 13 ? patch.constant(Tensor::ofNumbers(DataType::Float, {0}, {})) : nullptr;
  return patch.add(Op::Resize, {layout.source, region, factors},
                   {{"mode", std::string("nearest")},
                    {"coordinate_transformation_mode", std::string("asymmetric")},
                    {"nearest_mode", std::string("floor")}});
}

Verdict namePixelLayout(Node& reshape, Patch& patch) {
  constexpr size_t kImageRank = 4;
  const Value& result = *reshape.output();
  const Node* inner = reshape.input(0)->producer;
  if (!result.fact.hasRank(kImageRank) || !patch.target().fuses(result.type()) || inner == nullptr ||
      !(onlyLaysOut(inner->op) || inner->op == Op::Tile)) {
    return Verdict::noMatch();
  }
  for (const Layout& layout : layoutsOf(reshape.output(), patch.prover(), Through::Tiles)) {
    if (layout.steps < 2 || !layout.source->fact.hasRank(kImageRank)) continue;
    const Shape from = patch.prover().resolve(*layout.source->shape());
    for (const auto spell : {asDepthToSpace, asSpaceToDepth, asUpsampling}) {
      const Verdict verdict = replaceIfGains(reshape, spell(layout, from, layout.map.shape(), patch), patch);
      if (verdict.rewrites) return verdict;
    }
  }
  return Verdict::noMatch();
}

}  // namespace

Rule fusePixelLayouts() { return shapeBased({"fuse-pixel-layout", {Op::Reshape}, namePixelLayout}); }

}  // namespace onnxslim
