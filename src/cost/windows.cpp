#include "cost/windows.hpp"

#include <algorithm>

#include "infer/lanes.hpp"
#include "infer/operands.hpp"
#include "ir/roles.hpp"

namespace onnxslim::cost {
namespace {

/// The pieces in which a tensor is made.
enum class Order : uint8_t {
  /// In any order that its reader needs: it comes from system memory, directly or through elementwise operators.
  Any,
  /// Rows of the last axis.
  Rows,
  /// Lines of an image, each with all channels.
  Lines,
  /// Lines of an image that was then reshaped, so that no reader can take it piece by piece.
  Mixed,
};

/// What a step needs of one operand.
struct Need {
  enum class Kind : uint8_t { Tile, Lines, FromAxis, Whole };

  Kind kind = Kind::Whole;
  /// How many lines, or the first axis that it needs in full.
  int64_t amount = 0;
};

bool isAmong(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, node.type) != types.end();
}

int64_t kernelLines(const Operands& x) {
  const Ints kernel = x.node.intsAttribute("kernel_shape", {});
  const Ints dilations = x.node.intsAttribute("dilations", {});
  const Dim taps = kernel.empty() ? x.dim(inputWith(x.node.op, Role::Weight).value_or(1), 2) : kernel[0];
  return ((taps - 1) * (dilations.empty() ? 1 : dilations[0]) + 1).constant().value_or(INT32_MAX);
}

bool slidesKernel(const Node& node) {
  return hasAnyTrait(namesakeOf(node), kConvolves | kPools) && node.op != Op::DeformConv;  // that one may read anywhere
}

bool resizes(const Node& node) { return node.op == Op::Resize || node.op == Op::Upsample; }

bool isPointwise(const Node& node) {
  return isElementwise(node.op) || isQuantize(node.op) || isDequantize(node.op) ||
         isAmong(node, {"BatchNormalization", "BiasGelu", "CastLike", "Clip", "FastGelu", "Gelu", "PRelu", "QuickGelu",
                        "QLinearAdd", "QLinearMul", "Trilu"});
}

Need needOfProduct(const Operands& x, size_t input) {
  if (input == 0) return {Need::Kind::FromAxis, x.node.intAttribute("transA", 0) != 0 ? -2 : -1};
  return roleOf(x.node.op, input) == Role::Weight && x.node.op != Op::MsMatMulNBits ? Need{Need::Kind::FromAxis, -2}
                                                                                    : Need();
}

/// A transpose needs the block from the first axis that it moves.
Need needOfTranspose(const Node& node) {
  const Ints order = permutationOf(node).value_or(Ints());
  int64_t axis = 0;
  while (axis + 1 < std::ssize(order) && order[static_cast<size_t>(axis)] == axis) ++axis;
  return {Need::Kind::FromAxis, axis};
}

/// Operators that cut, join or pad keep the order of their tiles, unless they do so along an axis that tiles follow.
Need needOfLayout(const Operands& x, size_t input, Order order) {
  const Shape* from = x.shape(input);
  const Shape* to = x.resultShape();
  if (from == nullptr || to == nullptr || from->size() != to->size() || (input > 0 && x.node.op != Op::Concat))
    return {};
  if (x.node.op == Op::Slice || x.node.op == Op::Pad) return {Need::Kind::Tile};
  const auto axis = normalizeAxis(x.node.intAttribute("axis", 0), from->size()).value_or(0);
  const bool isWithinTile = order == Order::Lines ? axis != 0 && axis != 2 : axis + 1 == from->size();
  return isWithinTile ? Need{Need::Kind::Tile} : Need{Need::Kind::FromAxis, static_cast<int64_t>(axis)};
}

Need needOf(const Operands& x, size_t input, Order order) {
  const Node& node = x.node;
  if (isPointwise(node)) return x.count(input) == x.results() ? Need{Need::Kind::Tile} : Need();
  if (hasAnyTrait(node.op, kMultiplies)) return needOfProduct(x, input);
  if (isAmong(node, {"Concat", "Pad", "Slice", "Split"})) return needOfLayout(x, input, order);
  if (inputWith(node.op, Role::Skip) && input < 2) return {Need::Kind::FromAxis, -1};
  if (inputWith(node.op, Role::Query)) {
    return {Need::Kind::FromAxis, input == 0 ? -1 : -2};
  }
  if (input > 0) return {};
  if (slidesKernel(node)) return {Need::Kind::Lines, kernelLines(x)};
  if (resizes(node)) {
    const std::string mode = node.stringAttribute("mode", "nearest");
    return {Need::Kind::Lines, mode == "nearest" ? 1 : mode == "cubic" ? 4 : 2};
  }
  if (node.op == Op::Transpose) return needOfTranspose(node);
  if (node.type == "RotaryEmbedding") return {Need::Kind::FromAxis, -1};
  const bool worksOnBlocks =
      isReduction(node.op) || isAmong(node, {"Softmax", "LogSoftmax", "LayerNormalization", "RMSNormalization",
                                             "SimplifiedLayerNormalization"});
  const auto axes = worksOnBlocks ? workedAxes(node) : std::nullopt;
  return axes && !axes->empty() ? Need{Need::Kind::FromAxis, static_cast<int64_t>(axes->front())} : Need();
}

/// As shares of the whole operand.
Window sharesOf(const Shape* shape, Order order, const Need& need) {
  const auto dims = shape != nullptr ? constants(*shape) : std::nullopt;
  if (!dims || dims->empty() || order == Order::Mixed || std::ranges::count(*dims, 0) > 0) return {1, 1};
  const auto fromAxis = [&](int64_t axis) {
    double share = 1;
    for (size_t i = 0; i < normalizeAxis(axis, dims->size()).value_or(0); ++i) share /= static_cast<double>((*dims)[i]);
    return share;
  };
  const bool isImage = dims->size() >= 3;
  const bool inLines = isImage && (order == Order::Lines || (order == Order::Any && need.kind == Need::Kind::Lines));
  const double item = fromAxis(1);
  const double tile = inLines ? item / static_cast<double>((*dims)[2]) : fromAxis(-1);
  if (need.kind == Need::Kind::Tile) return {tile, tile};
  if (need.kind == Need::Kind::Lines)
    return {tile, inLines ? std::clamp(tile * static_cast<double>(need.amount), tile, item) : item};
  if (need.kind == Need::Kind::FromAxis) return {tile, std::max(fromAxis(need.amount), inLines ? item : tile)};
  return {tile, 1};
}

}  // namespace

std::vector<std::vector<Window>> windowsOf(const Schedule& schedule, Sizes& sizes) {
  std::vector<Order> orders(schedule.buffers.size(), Order::Any);
  std::vector<const Shape*> madeAs(schedule.buffers.size());
  std::vector<std::vector<Window>> windows;
  for (const Step& step : schedule.steps) {
    const Operands x{*step.node, sizes};
    Order made = Order::Any;
    std::vector<Window>& own = windows.emplace_back();
    for (const Read& read : step.reads) {
      const Shape* shape = x.shape(read.input);
      const Shape* original = madeAs[read.buffer];
      const bool isReshaped = shape == nullptr || original == nullptr || *shape != *original;
      const Order order = orders[read.buffer] == Order::Lines && isReshaped ? Order::Mixed : orders[read.buffer];
      const Need need = step.work ? needOf(x, read.input, order) : Need();
      const Window shares = sharesOf(shape, order, need);
      const auto bytes = static_cast<double>(schedule.buffers[read.buffer].bytes.offset());
      own.push_back({shares.tile * bytes, shares.needed * bytes});
      if (need.kind == Need::Kind::Tile && order != Order::Mixed) made = std::max(made, order);
      if (need.kind == Need::Kind::FromAxis) made = std::max(made, Order::Rows);
      if (need.kind == Need::Kind::Lines) made = Order::Lines;
    }
    for (size_t i = 0; i < step.writes.size(); ++i) {
      orders[step.writes[i]] = made;
      const Value* output = step.node->output(i);
      if (output != nullptr && sizes.shapeOf(*output)) madeAs[step.writes[i]] = &*sizes.shapeOf(*output);
    }
  }
  return windows;
}

}  // namespace onnxslim::cost
