#include "transforms/quantize/int8/regions.hpp"

#include <algorithm>
#include <ranges>

#include "ir/walks.hpp"
#include "transforms/lossy/front_end.hpp"

namespace onnxslim::quantize {
namespace {

using Nodes = std::unordered_set<const Node*>;

/// The nodes whose result goes into a later layer of weights. The others make the outputs, where rounding would show
/// at once, and where boxes may share a tensor with scores.
Nodes nodesBeforeWeights(Model& model) {
  Nodes before;
  const std::vector<Node*> nodes = nodesBelow(*model.graph);
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->op == Op::Shape || (!appliesWeight(*node) && !before.contains(node))) continue;
    for (const Value* read : readsOf(*node)) before.insert(read->producer);
  }
  return before;
}

/// ONNX Runtime has an integer kernel for it, if pairs stand on all its sides.
bool joinsIntegers(const Node& node) {
  using enum Op;
  if (node.op == MaxPool) return !node.usesExtraOutputs();
  return node.op == Add || node.op == AveragePool || node.op == GlobalAveragePool || node.op == Concat;
}

/// The runtime moves its change of layout past these.
bool staysInRegion(const Node& node) {
  return joinsIntegers(node) || isElementwise(node.op) || node.op == Op::Clip || node.op == Op::Split ||
         node.op == Op::Resize || node.op == Op::Pad || node.op == Op::MsQuickGelu;
}

/// Convolutions that are connected by such nodes alone.
class RegionSearch {
 public:
  explicit RegionSearch(const std::unordered_map<const Node*, const Weight*>& candidates) : candidates_(candidates) {}

  /// Nothing if an earlier search has found the convolution.
  std::vector<const Node*> regionOf(const Node& start) {
    std::vector<const Node*> convolutions;
    std::vector<const Node*> pending;
    const auto visit = [&](const Node* node) {
      if (node != nullptr && (candidates_.contains(node) || staysInRegion(*node)) && seen_.insert(node).second)
        pending.push_back(node);
    };
    for (visit(&start); !pending.empty();) {
      const Node* node = pending.back();
      pending.pop_back();
      if (candidates_.contains(node)) convolutions.push_back(node);
      for (const Value* input : node->inputs())
        visit(input != nullptr && isFloat(input->type()) ? input->producer : nullptr);
      for (const Use& use : node->output()->uses()) visit(use.node);
    }
    return convolutions;
  }

  /// For each position, in the time of one multiply-accumulate that integers save.
  int64_t gainOf(const Node& convolution) const {
    constexpr int64_t kCostOfCrossing = 60;  // of one number into or out of a region, with its change of layout
    constexpr int64_t kCostOfFloats = 20;    // of one number for an activation that has no integer kernel
    const Weight& weight = *candidates_.at(&convolution);
    const int64_t inputs = weight.constant->constant->dims()[1] * convolution.intAttribute("group", 1);
    const auto takesIntegers = [&](const Use& use) {
      return candidates_.contains(use.node) || joinsIntegers(*use.node);
    };
    int64_t gain = weight.matrix.count();
    if (!isFedFromInside(*convolution.input(0))) gain -= kCostOfCrossing * inputs;
    if (!feedsInside(*convolution.output())) {
      gain -= kCostOfCrossing * weight.channels();
    } else if (!std::ranges::all_of(activatedResultOf(convolution)->uses(), takesIntegers)) {
      gain -= kCostOfFloats * weight.channels();
    }
    return gain;
  }

 private:
  static constexpr int kMostSteps = 6;

  bool isFedFromInside(const Value& value, int steps = kMostSteps) const {
    const Node* node = value.producer;
    if (node == nullptr || candidates_.contains(node)) return node != nullptr;
    const auto isInside = [&](const Value* input) { return input != nullptr && isFedFromInside(*input, steps - 1); };
    return steps > 0 && staysInRegion(*node) && std::ranges::any_of(node->inputs(), isInside);
  }

  bool feedsInside(const Value& value, int steps = kMostSteps) const {
    return std::ranges::any_of(value.uses(), [&](const Use& use) {
      return candidates_.contains(use.node) ||
             (steps > 0 && staysInRegion(*use.node) && feedsInside(*use.node->output(), steps - 1));
    });
  }

  const std::unordered_map<const Node*, const Weight*>& candidates_;
  Nodes seen_;
};

}  // namespace

Value* activatedResultOf(const Node& node) {
  const std::vector<Use>& uses = node.output()->uses();
  const bool isClamped = uses.size() == 1 && uses[0].index == 0 && uses[0].node->graph == node.graph &&
                         (uses[0].node->op == Op::Relu || uses[0].node->op == Op::Clip);
  return isClamped ? uses[0].node->output() : node.output();
}

bool IntegerRegions::gives(const Value& value) const {
  const Node* node = value.producer;
  if (node != nullptr && (node->op == Op::Relu || node->op == Op::Clip)) node = node->input(0)->producer;
  return nodes.contains(node) && activatedResultOf(*node) == &value;
}

std::unordered_set<const Value*> weightsWorthStaticInt8(Model& model, const std::vector<Weight>& weights) {
  // With fewer inputs for each filter, as in a depthwise or a first layer, gathering the windows takes most of the
  // time.
  constexpr int64_t kFewestInputs = 8;
  const Nodes inner = nodesBeforeWeights(model);
  std::unordered_map<const Node*, const Weight*> candidates;
  for (const Weight& weight : weights) {
    const Node* node = weight.readers.front().node;
    if (node->op != Op::Conv || !inner.contains(node) || activatedResultOf(*node)->isGraphOutput()) continue;
    const bool hasFixedBias = node->input(2) == nullptr || node->input(2)->constant;
    if (hasFixedBias && weight.constant->constant->dims()[1] >= kFewestInputs) candidates.emplace(node, &weight);
  }
  std::unordered_set<const Value*> chosen;
  RegionSearch search(candidates);
  for (const Weight& weight : weights) {
    const Node* start = weight.readers.front().node;
    if (!candidates.contains(start)) continue;
    const std::vector<const Node*> region = search.regionOf(*start);
    int64_t gain = 0;
    for (const Node* convolution : region) gain += search.gainOf(*convolution);
    for (const Node* convolution : gain > 0 ? region : std::vector<const Node*>())
      chosen.insert(candidates.at(convolution)->constant);
  }
  return chosen;
}

IntegerRegions regionsAround(Model& model, const Nodes& convolutions, Int8Style style,
                             const std::function<bool(const Value&)>& canRound) {
  IntegerRegions regions;
  std::unordered_set<const Value*> rounded;
  const bool roundsResults = style == Int8Style::Groups;
  for (const Node* convolution : convolutions) {
    if (!canRound(*convolution->input(0)) || (roundsResults && !canRound(*activatedResultOf(*convolution)))) continue;
    regions.nodes.insert(convolution);
    rounded.insert(convolution->input(0));
    if (roundsResults) rounded.insert(activatedResultOf(*convolution));
  }
  const auto isRounded = [&](const Value* value) { return rounded.contains(value); };
  const Nodes inner = nodesBeforeWeights(model);
  std::unordered_set<const Value*> listed;
  for (const Node* node : nodesBelow(*model.graph)) {
    if (!roundsResults && node->op == Op::Add && std::ranges::any_of(node->inputs(), isRounded))
      regions.nodes.insert(node);
    if (roundsResults && joinsIntegers(*node) && std::ranges::all_of(node->inputs(), isRounded)) {
      const Value* result = activatedResultOf(*node);
      // The parts of a Concat may differ widely in range, so it is rounded only for a convolution.
      const bool mayExtend = node->op != Op::Concat && inner.contains(node) && canRound(*result);
      if ((isRounded(result) || mayExtend) && !result->isGraphOutput()) {
        rounded.insert(result);
        regions.nodes.insert(node);
      }
    }
    for (const Values* values : {&node->inputs(), &node->outputs}) {
      for (Value* value : *values) {
        if (isRounded(value) && listed.insert(value).second) regions.values.push_back(value);
      }
    }
  }
  return regions;
}

}  // namespace onnxslim::quantize
