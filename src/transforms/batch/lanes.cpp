#include "transforms/batch/lanes.hpp"

#include <algorithm>
#include <set>

#include "infer/operands.hpp"
#include "ir/roles.hpp"

namespace onnxslim::batch {
namespace {

using Lanes = std::vector<Lane>;

int64_t rankOf(const Value* value) { return value != nullptr ? std::ssize(shapeOf(*value)) : 0; }

bool isOneOf(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.type) > 0;
}

template <typename T>
T known(const std::optional<T>& operand) {
  if (!operand) throw CannotFollow("its axes are not known");
  return *operand;
}

int64_t ownAxis(const Node& node, int64_t fallback) { return static_cast<int64_t>(known(axisOf(node, fallback))); }

/// The same axis in these inputs and in the outputs.
Lane straightLane(int64_t axis, const std::vector<size_t>& inputs = {0}) {
  Lane lane{.results = {axis}};
  for (const size_t input : inputs) lane.operands[input] = {axis};
  return lane;
}

std::vector<size_t> allInputsOf(const Node& node) {
  std::vector<size_t> inputs;
  while (inputs.size() < node.inputs().size()) inputs.push_back(inputs.size());
  return inputs;
}

/// Adds an operand that lines up with the last of `rank` axes.
void addBroadcast(Lane& lane, const Node& node, size_t input, int64_t axis, int64_t rank) {
  if (node.input(input) != nullptr) lane.operands[input] = {axis - rank + rankOf(node.input(input)), true};
}

Lanes broadcastLanes(const Node& node, const std::vector<size_t>& inputs, int64_t end) {
  Lanes lanes;
  for (int64_t axis = 0; axis < end; ++axis) {
    Lane& lane = lanes.emplace_back(Lane{.results = {axis}});
    for (const size_t input : inputs) addBroadcast(lane, node, input, axis, rankOf(node.output()));
  }
  return lanes;
}

/// Every axis of the first input but those that the node works along. The node may drop these.
Lanes lanesBeside(const Node& node, const std::set<int64_t>& worked, const std::vector<size_t>& inputs = {0}) {
  const int64_t rank = rankOf(node.input(0));
  const bool dropsThem = rankOf(node.output()) < rank;
  Lanes lanes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (worked.contains(axis)) continue;
    lanes.push_back(straightLane(axis, inputs));
    if (dropsThem) lanes.back().results = {std::ssize(lanes) - 1};
  }
  return lanes;
}

/// A new last axis, for a node that only moves whole elements.
Lane trailingLane(const Node& node, const std::vector<size_t>& inputs) {
  Lane lane{.results = {rankOf(node.output())}};
  for (const size_t input : inputs) lane.operands[input] = {rankOf(node.input(input))};
  return lane;
}

std::set<int64_t> resizedAxes(const Node& node, size_t other = SIZE_MAX) {
  const Shape from = shapeOf(*node.input(0));
  const Shape to = shapeOf(other == SIZE_MAX ? *node.output() : *node.input(other));
  std::set<int64_t> axes;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (axis >= to.size() || from[axis] != to[axis]) axes.insert(static_cast<int64_t>(axis));
  }
  return axes;
}

Lanes transposeLanes(const Node& node) {
  Lanes lanes;
  for (const int64_t source : known(permutationOf(node))) lanes.push_back({{{0, {source}}}, {std::ssize(lanes)}});
  return lanes;
}

Lanes sliceLanes(const Node& node) {
  const bool isConstant = constantListOperand(node, "starts", 1) && constantListOperand(node, "ends", 2);
  const std::set<int64_t> resized = resizedAxes(node);
  std::set<int64_t> worked;
  for (const SlicedAxis& slice : known(slicedAxes(node))) {
    const auto axis = static_cast<int64_t>(slice.axis);
    const bool takesAll = slice.start == 0 && slice.end.constant().value_or(0) >= kSliceEnd;
    if (slice.step != 1 || !(takesAll || (isConstant && !resized.contains(axis)))) worked.insert(axis);
  }
  return lanesBeside(node, worked);
}

Lanes padLanes(const Node& node) {
  const Shape pads = known(paddingOf(node));
  std::set<int64_t> worked;
  for (size_t i = 0; i < pads.size(); ++i) {
    if (pads[i] != 0) worked.insert(static_cast<int64_t>(i % (pads.size() / 2)));
  }
  return lanesBeside(node, worked);
}

Lanes gatherLanes(const Node& node) {
  const int64_t own = ownAxis(node, 0);
  const int64_t indexRank = rankOf(node.input(1));
  Lanes lanes;
  for (int64_t axis = 0; axis < rankOf(node.input(0)); ++axis) {
    if (axis != own) lanes.push_back({{{0, {axis}}}, {axis < own ? axis : axis + indexRank - 1}});
  }
  for (int64_t axis = 0; axis < indexRank; ++axis) lanes.push_back({{{1, {axis}}}, {own + axis}});
  lanes.push_back(trailingLane(node, {0}));
  return lanes;
}

/// For GatherND and ScatterND.
Lanes coordinateLanes(const Node& node) {
  const Shape indices = shapeOf(*node.input(1));
  const int64_t shared = node.intAttribute("batch_dims", 0);
  const int64_t depth = shared + known(indices.empty() ? std::nullopt : indices.back().constant());
  const int64_t points = std::ssize(indices) - 1;
  const bool scatters = node.op == Op::ScatterND;
  Lanes lanes;
  for (int64_t axis = 0; axis < points && !scatters; ++axis)
    lanes.push_back(straightLane(axis, axis < shared ? std::vector<size_t>{0, 1} : std::vector<size_t>{1}));
  for (int64_t axis = depth; axis <= rankOf(node.input(0)); ++axis) {
    const int64_t inSlice = points + axis - depth;
    lanes.push_back(scatters ? Lane{{{0, {axis}}, {2, {inSlice}}}, {axis}} : Lane{{{0, {axis}}}, {inSlice}});
  }
  return lanes;
}

Lanes gemmLanes(const Node& node) {
  Lanes lanes{{{{0, {node.intAttribute("transA", 0) != 0 ? 1 : 0}}}, {0}},
              {{{1, {node.intAttribute("transB", 0) != 0 ? 0 : 1}}}, {1}}};
  for (Lane& lane : lanes) addBroadcast(lane, node, 2, lane.results[0], 2);
  return lanes;
}

Lanes productLanes(const Node& node) {
  const size_t weight = inputWith(node.op, Role::Weight).value_or(1);
  const int64_t rank = rankOf(node.output());
  const int64_t left = rankOf(node.input(0));
  const int64_t right = node.domain.empty() ? rankOf(node.input(weight)) : 2;
  Lanes lanes;
  if (node.op != Op::MatMul || left < 2 || right < 2) {
    for (int64_t axis = 0; axis + 1 < left && right <= 2; ++axis) lanes.push_back(straightLane(axis));
    if (left == 1 && right == 2) lanes.push_back(straightLane(-1));
    return lanes;
  }
  lanes = broadcastLanes(node, {0, 1}, rank - 2);
  lanes.push_back({{{0, {left - 2}}}, {rank - 2}});
  lanes.push_back({{{1, {right - 1}}}, {rank - 1}});
  Lane& leading = lanes.emplace_back(Lane{.results = {-1}});
  for (const size_t input : {0U, 1U}) addBroadcast(leading, node, input, -1, rank);
  return lanes;
}

/// A letter of the result that no operand repeats. Letters after an ellipsis count from the end.
Lanes einsumLanes(const Node& node) {
  std::string equation = node.stringAttribute("equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) return {};
  const auto axisIn = [](std::string_view term, char letter, int64_t rank) {
    const auto index = static_cast<int64_t>(term.find(letter));
    return term.find('.') < term.find(letter) ? rank + index - std::ssize(term) : index;
  };
  const std::string_view result = std::string_view(equation).substr(arrow + 2);
  std::vector<std::string_view> terms;
  for (size_t start = 0; start <= arrow; start += terms.back().size() + 1)
    terms.push_back(std::string_view(equation).substr(start, std::min(equation.find(',', start), arrow) - start));
  Lanes lanes;
  for (const char letter : result) {
    const auto repeats = [&](std::string_view term) { return std::ranges::count(term, letter) > 1; };
    if (letter == '.' || std::ranges::any_of(terms, repeats)) continue;
    Lane& lane = lanes.emplace_back(Lane{.results = {axisIn(result, letter, rankOf(node.output()))}});
    for (size_t i = 0; i < terms.size(); ++i) {
      if (terms[i].find(letter) != std::string_view::npos)
        lane.operands[i] = {axisIn(terms[i], letter, rankOf(node.input(i))), true};
    }
  }
  return lanes;
}

Lane recurrentLane(const Node& node) {
  if (node.intAttribute("layout", 0) != 0) return straightLane(0, {0, 4, 5, 6});
  return {{{0, {1}}, {4, {0}}, {5, {1}}, {6, {1}}}, {2, 1}};
}

Lanes attentionLanes(const Node& node) {
  Lane lane = straightLane(0, {});
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Role role = roleOf(node.op, i);
    if (node.input(i) == nullptr || role == Role::Weight || role == Role::Bias) continue;
    if (role == Role::None || role == Role::Past || role == Role::PastLength) return {};
    lane.operands[i] = {0};
    if (role == Role::Addend) addBroadcast(lane, node, i, 0, 4);
  }
  return {lane};
}

Lanes quantizingLanes(const Node& node) {
  if (node.op == Op::DynamicQuantizeLinear || product(shapeOf(*node.input(1))) == 1) return lanesBeside(node, {});
  return rankOf(node.input(1)) == 1 ? lanesBeside(node, {ownAxis(node, 1)}) : Lanes();
}

std::optional<Lanes> lanesOfMovingNode(const Node& node) {
  switch (node.op) {
    case Op::Transpose:
      return transposeLanes(node);
    case Op::Expand:
      return broadcastLanes(node, {0}, rankOf(node.output()));
    case Op::Slice:
      return sliceLanes(node);
    case Op::Pad:
      return padLanes(node);
    case Op::Tile:
      return lanesBeside(node, resizedAxes(node));
    case Op::Trilu:
      return broadcastLanes(node, {0}, rankOf(node.output()) - 2);
    case Op::Gather:
      return gatherLanes(node);
    case Op::GatherND:
    case Op::ScatterND:
      return coordinateLanes(node);
    case Op::GatherElements:
    case Op::Scatter:
    case Op::ScatterElements: {
      std::set<int64_t> worked = resizedAxes(node, 1);
      worked.insert(ownAxis(node, 0));
      return lanesBeside(node, worked, allInputsOf(node));
    }
    case Op::Concat:
    case Op::Split: {
      const auto inputs = node.op == Op::Concat ? allInputsOf(node) : std::vector<size_t>{0};
      Lanes lanes = lanesBeside(node, {ownAxis(node, 0)}, inputs);
      lanes.push_back(trailingLane(node, inputs));
      return lanes;
    }
    default:
      return std::nullopt;
  }
}

std::optional<Lanes> lanesOfAxisNode(const Node& node) {
  if (isReduction(node.op)) {
    const std::vector<size_t> axes = known(reducedAxes(node));
    return lanesBeside(node, {axes.begin(), axes.end()});
  }
  if (isOneOf(node, {"Softmax", "LogSoftmax", "Hardmax"}))
    return node.version >= 13 ? lanesBeside(node, {ownAxis(node, -1)}) : broadcastLanes(node, {0}, ownAxis(node, 1));
  if (isOneOf(node, {"LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization"}))
    return broadcastLanes(node, allInputsOf(node), ownAxis(node, -1));
  if (isOneOf(node, {"TopK", "LpNormalization"})) return lanesBeside(node, {ownAxis(node, -1)});
  if (isOneOf(node, {"ArgMax", "ArgMin"})) return lanesBeside(node, {ownAxis(node, 0)});
  if (node.op == Op::CumSum) {
    const auto given = static_cast<int64_t>(known(scalarOf(node.input(1))));
    return lanesBeside(node, {given < 0 ? given + rankOf(node.input(0)) : given});
  }
  if (node.op == Op::OneHot && node.intAttribute("axis", -1) == -1) return lanesBeside(node, {});
  return std::nullopt;
}

/// Layers for which the first axis is the batch by definition.
std::optional<Lanes> lanesOfLayer(const Node& node) {
  if (node.op == Op::DeformConv) return Lanes{straightLane(0, {0, 2, 4})};
  if (node.op == Op::GridSample) return Lanes{straightLane(0, {0, 1})};
  if (node.op == Op::RotaryEmbedding)
    return Lanes{straightLane(0, node.input(3) != nullptr ? std::vector<size_t>{0, 3} : allInputsOf(node))};
  if (node.op == Op::MsRotaryEmbedding && rankOf(node.input(1)) == 2) return Lanes{straightLane(0, {0, 1})};
  if (inputWith(node.op, Role::Skip)) return Lanes{straightLane(0, {0, 1})};
  if (node.op == Op::Resize || node.op == Op::Upsample) {
    const bool scalesAlike = node.stringAttribute("keep_aspect_ratio_policy", "stretch") != "stretch";
    return resizedAxes(node).contains(0) || scalesAlike ? Lanes() : Lanes{straightLane(0)};
  }
  const bool isLayer =
      hasAnyTrait(node.op, kConvolves | kPools) ||
      isOneOf(node, {"BatchNormalization", "Col2Im", "DepthToSpace", "GlobalAveragePool", "GlobalLpPool", "STFT", "LRN",
                     "GlobalMaxPool", "GroupNormalization", "InstanceNormalization", "SpaceToDepth"});
  if (!isLayer) return std::nullopt;
  // MaxPool's indices count through the whole batch, and so do the statistics of training.
  const bool spansBatch = node.usesExtraOutputs() || node.intAttribute("training_mode", 0) != 0;
  return spansBatch || node.op == Op::MsFusedConv ? Lanes() : Lanes{straightLane(0)};
}

}  // namespace

std::vector<Lane> lanesOf(const Node& node) {
  const bool isKnownOperator = node.op != Op::Foreign || (node.domain.empty() && node.function == nullptr);
  if (!isKnownOperator || !node.subgraphs().empty()) throw CannotFollow("it is not known what it does with a batch");
  if (isElementwise(node.op) || isOneOf(node, {"PRelu", "Gelu", "FastGelu", "BiasGelu", "QuickGelu"}))
    return broadcastLanes(node, allInputsOf(node), rankOf(node.output()));
  if (isOneOf(node, {"Identity", "Dropout", "Clip", "CastLike", "RandomNormalLike", "RandomUniformLike", "Bernoulli"}))
    return lanesBeside(node, {});
  if (isQuantize(node.op) || isDequantize(node.op) || node.op == Op::DynamicQuantizeLinear)
    return quantizingLanes(node);
  if (node.op == Op::Gemm) return gemmLanes(node);
  if (node.op == Op::Einsum) return einsumLanes(node);
  if (hasAnyTrait(node.op, kMultiplies) && node.op != Op::MsFusedMatMul) return productLanes(node);
  if (hasAnyTrait(node.op, kRecurs)) return {recurrentLane(node)};
  if (hasAnyTrait(node.op, kAttends)) return attentionLanes(node);
  for (const auto lanesOfKind : {lanesOfMovingNode, lanesOfAxisNode, lanesOfLayer}) {
    if (auto lanes = lanesOfKind(node)) return std::move(*lanes);
  }
  throw CannotFollow("it is not known what it does with a batch");
}

}  // namespace onnxslim::batch
