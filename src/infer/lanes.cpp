#include "infer/lanes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "infer/einsum.hpp"
#include "infer/operands.hpp"
#include "ir/model.hpp"
#include "ir/roles.hpp"

namespace onnxslim {
namespace {

using AxisList = std::vector<size_t>;

int64_t rankOf(const Value* value) { return value != nullptr ? std::ssize(*value->shape()) : 0; }

bool hasKnownRanks(const Node& node) {
  const auto isKnown = [](const Value* value) { return value == nullptr || value->shape() != nullptr; };
  return node.input(0) != nullptr && std::ranges::all_of(node.inputs(), isKnown) && isKnown(node.output());
}

bool isOneOf(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.type) > 0;
}

/// The same axis in these inputs and in the outputs.
Lane straightLane(int64_t axis, const std::vector<size_t>& inputs = {0}) {
  Lane lane{.results = {axis}};
  for (const size_t input : inputs) lane.operands[input] = {axis};
  return lane;
}

std::vector<size_t> indicesBetween(size_t first, size_t end) {
  std::vector<size_t> indices(end - first);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

std::vector<size_t> allInputsOf(const Node& node) { return indicesBetween(0, node.inputs().size()); }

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
Lanes lanesBeside(const Node& node, const AxisList& worked, const std::vector<size_t>& inputs = {0}) {
  const int64_t rank = rankOf(node.input(0));
  const bool dropsThem = rankOf(node.output()) < rank;
  Lanes lanes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(worked, static_cast<size_t>(axis)) > 0) continue;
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

/// The axes of the first input that may have another size in `other`.
AxisList resizedAxes(const Node& node, const Value& other) {
  const Shape& from = *node.input(0)->shape();
  const Shape& to = *other.shape();
  AxisList axes;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (axis >= to.size() || !Prover(*node.graph).equal(from[axis], to[axis])) axes.push_back(axis);
  }
  return axes;
}

std::optional<AxisList> axesCutBy(const Node& slice) {
  const auto sliced = slicedAxes(slice);
  if (!sliced) return std::nullopt;
  const bool isConstant = constantListOperand(slice, "starts", 1) && constantListOperand(slice, "ends", 2);
  const AxisList resized = resizedAxes(slice, *slice.output());
  AxisList axes;
  for (const auto& [axis, start, end, step] : *sliced) {
    const bool takesAll = (start == 0 && end.constant().value_or(0) >= kSliceEnd) ||
                          (isConstant && std::ranges::count(resized, axis) == 0);
    if (step != 1 || !takesAll) axes.push_back(axis);
  }
  std::ranges::sort(axes);
  return axes;
}

std::optional<AxisList> axesPaddedBy(const Node& pad) {
  const auto pads = paddingOf(pad);
  if (!pads) return std::nullopt;
  AxisList axes = indicesBetween(0, pads->size() / 2);
  std::erase_if(axes, [&](size_t axis) { return (*pads)[axis] == 0 && (*pads)[axis + pads->size() / 2] == 0; });
  return axes;
}

bool isSoftmax(const Node& node) { return isOneOf(node, {"Softmax", "LogSoftmax", "Hardmax"}); }

bool normalizesLastAxes(const Node& node) {
  return isOneOf(node, {"LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization"});
}

/// For an operator that is told one axis.
std::optional<size_t> ownAxisOf(const Node& node) {
  if (isSoftmax(node)) return axisOf(node, node.version >= 13 ? -1 : 1);
  if (normalizesLastAxes(node) || isOneOf(node, {"TopK", "LpNormalization"})) return axisOf(node, -1);
  constexpr std::array kMoving{Op::Concat, Op::Split, Op::Gather, Op::GatherElements, Op::Scatter, Op::ScatterElements};
  if (isOneOf(node, {"ArgMax", "ArgMin"}) || std::ranges::count(kMoving, node.op) > 0) return axisOf(node, 0);
  const auto given = node.op == Op::CumSum ? scalarOf(node.input(1)) : std::nullopt;
  return given ? normalizeAxis(static_cast<int64_t>(*given), node.input(0)->shape()->size()) : std::nullopt;
}

std::optional<Lanes> transposeLanes(const Node& node) {
  const auto permutation = permutationOf(node);
  if (!permutation) return std::nullopt;
  Lanes lanes;
  for (const int64_t source : *permutation) lanes.push_back({{{0, {source}}}, {std::ssize(lanes)}});
  return lanes;
}

Lanes gatherLanes(const Node& node, int64_t own) {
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
std::optional<Lanes> coordinateLanes(const Node& node) {
  const Shape indices = Prover(*node.graph).resolve(*node.input(1)->shape());
  if (indices.empty() || !indices.back().isConstant()) return std::nullopt;
  const int64_t shared = node.intAttribute("batch_dims", 0);
  const int64_t depth = shared + indices.back().offset();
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

std::optional<Lanes> einsumLanes(const Node& node) {
  const auto equation = equationOf(node);
  if (!equation) return std::nullopt;
  Lanes lanes;
  for (size_t axis = 0; axis < equation->result.size(); ++axis) {
    const char label = equation->result[axis];
    const auto repeats = [&](const std::string& term) { return std::ranges::count(term, label) > 1; };
    if (std::ranges::any_of(equation->operands, repeats)) continue;
    Lane& lane = lanes.emplace_back(Lane{.results = {static_cast<int64_t>(axis)}});
    for (size_t i = 0; i < equation->operands.size(); ++i) {
      const size_t own = equation->operands[i].find(label);
      if (own != std::string::npos) lane.operands[i] = {static_cast<int64_t>(own), true};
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
  if (node.input(1) == nullptr || product(*node.input(1)->shape()) == 1) return lanesBeside(node, {});
  const auto axis = rankOf(node.input(1)) == 1 ? axisOf(node, 1) : std::nullopt;
  return axis ? lanesBeside(node, {*axis}) : Lanes();
}

Lanes lanesOfAxisNode(const Node& node, AxisList worked) {
  if (normalizesLastAxes(node)) return broadcastLanes(node, allInputsOf(node), static_cast<int64_t>(worked.front()));
  if (node.op == Op::Gather) return gatherLanes(node, static_cast<int64_t>(worked.front()));
  if (node.op == Op::GatherElements || node.op == Op::Scatter || node.op == Op::ScatterElements) {
    std::ranges::copy(resizedAxes(node, *node.input(1)), std::back_inserter(worked));
    return lanesBeside(node, worked, allInputsOf(node));
  }
  const auto inputs = node.op == Op::Concat ? allInputsOf(node) : std::vector<size_t>{0};
  Lanes lanes = lanesBeside(node, worked, inputs);
  if (node.op == Op::Concat || node.op == Op::Split) lanes.push_back(trailingLane(node, inputs));
  return lanes;
}

/// Layers for which the first axis is the batch by definition.
std::optional<Lanes> lanesOfLayer(const Node& node) {
  if (node.op == Op::DeformConv) return Lanes{straightLane(0, {0, 2, 4})};
  if (node.op == Op::GridSample) return Lanes{straightLane(0, {0, 1})};
  if (node.op == Op::RotaryEmbedding)
    return Lanes{straightLane(0, node.input(3) != nullptr ? std::vector<size_t>{0, 3} : allInputsOf(node))};
  if (node.op == Op::MsRotaryEmbedding)  // a single position is where every sequence starts
    return Lanes{rankOf(node.input(1)) == 2 ? straightLane(0, {0, 1}) : straightLane(0)};
  if (inputWith(node.op, Role::Skip)) return Lanes{straightLane(0, {0, 1})};
  if (node.op == Op::Resize || node.op == Op::Upsample) {
    const bool scalesAlike = node.stringAttribute("keep_aspect_ratio_policy", "stretch") != "stretch";
    const bool resizesFirst = std::ranges::count(resizedAxes(node, *node.output()), 0U) > 0;
    return resizesFirst || scalesAlike ? Lanes() : Lanes{straightLane(0)};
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

std::optional<AxisList> workedAxes(const Node& node) {
  if (node.input(0) == nullptr || node.input(0)->shape() == nullptr) return std::nullopt;
  if (isReduction(node.op)) return reducedAxes(node);
  if (node.op == Op::Pad) return axesPaddedBy(node);
  if (node.op == Op::Slice || node.op == Op::Tile) {
    if (node.output()->shape() == nullptr) return std::nullopt;
    return node.op == Op::Slice ? axesCutBy(node) : resizedAxes(node, *node.output());
  }
  const auto own = ownAxisOf(node);
  if (!own) return std::nullopt;
  const bool takesRest = normalizesLastAxes(node) || (isSoftmax(node) && node.version < 13);
  return indicesBetween(*own, takesRest ? node.input(0)->shape()->size() : *own + 1);
}

std::optional<Lanes> lanesOf(const Node& node) {
  const bool isKnownOperator = node.op != Op::Foreign || (node.domain.empty() && node.function == nullptr);
  if (!isKnownOperator || !node.subgraphs().empty() || !hasKnownRanks(node)) return std::nullopt;
  if (isElementwise(node.op) || isOneOf(node, {"PRelu", "Gelu", "FastGelu", "BiasGelu", "QuickGelu"}))
    return broadcastLanes(node, allInputsOf(node), rankOf(node.output()));
  if (isOneOf(node, {"Identity", "Dropout", "Clip", "CastLike", "RandomNormalLike", "RandomUniformLike", "Bernoulli"}))
    return lanesBeside(node, {});
  if (isQuantize(node.op) || isDequantize(node.op) || node.op == Op::DynamicQuantizeLinear)
    return quantizingLanes(node);
  if (node.op == Op::Gemm) return gemmLanes(node);
  if (node.op == Op::Einsum) return einsumLanes(node);
  if (hasAnyTrait(node.op, kMultiplies) && node.op != Op::MsFusedMatMul) return productLanes(node);
  if (hasAnyTrait(node.op, kRecurs)) return Lanes{recurrentLane(node)};
  if (hasAnyTrait(node.op, kAttends)) return attentionLanes(node);
  if (node.op == Op::Transpose) return transposeLanes(node);
  if (node.op == Op::Expand) return broadcastLanes(node, {0}, rankOf(node.output()));
  if (node.op == Op::Trilu) return broadcastLanes(node, {0}, rankOf(node.output()) - 2);
  if (node.op == Op::GatherND || node.op == Op::ScatterND) return coordinateLanes(node);
  if (node.op == Op::OneHot && node.intAttribute("axis", -1) == -1) return lanesBeside(node, {});
  const auto worked = workedAxes(node);
  return worked ? lanesOfAxisNode(node, *worked) : lanesOfLayer(node);
}

std::optional<std::vector<ValueAxis>> sourcesOfAxis(const Value& value, size_t axis) {
  const Node* node = value.producer;
  if (node == nullptr || !isDeterministic(*node) || !hasKnownRanks(*node)) return std::nullopt;
  const Prover prover(*node->graph);
  std::vector<ValueAxis> sources;
  if (node->op == Op::ConstantOfShape || (node->op == Op::Tile && prover.equal((*node->input(0)->shape())[axis], 1)))
    return sources;
  const auto output = static_cast<size_t>(std::ranges::find(node->outputs, &value) - node->outputs.begin());
  const Lanes lanes = lanesOf(*node).value_or(Lanes());
  const auto lane =
      std::ranges::find_if(lanes, [&](const Lane& each) { return std::cmp_equal(each.resultAxis(output), axis); });
  if (lane == lanes.end()) return std::nullopt;
  for (const auto& [index, operand] : lane->operands) {
    Value* input = node->input(index);
    if (input == nullptr || operand.axis < 0) continue;
    if (operand.axis >= rankOf(input)) return std::nullopt;
    const ValueAxis source{input, static_cast<size_t>(operand.axis)};
    const Dim& size = (*input->shape())[source.axis];
    if (operand.broadcasts && prover.equal(size, 1)) continue;
    if (!prover.equal(size, (*value.shape())[axis])) return std::nullopt;
    sources.push_back(source);
  }
  return sources;
}

}  // namespace onnxslim
