#include "transforms/edit/size_probes.hpp"

#include <algorithm>

#include "infer/inference.hpp"
#include "ir/roles.hpp"
#include "rewrite/dead_code.hpp"
#include "transforms/edit/inline.hpp"

namespace onnxslim {
namespace {

ModelClone probeOf(Model& model, const DimChanges& changes) {
  ModelClone probe = model.clone();
  declareDims(*probe.model, changes);
  completeFacts(*probe.model);
  return probe;
}

const Value& twinIn(const ModelClone& probe, const Value& value) {
  return probe.model->value(probe.toClone.values[value.id]);
}

}  // namespace

SizeProbes::SizeProbes(Model& model, const DimChanges& changes) : old_(inlinedCopyOf(model)) {
  eraseDead(*old_);
  DimChanges wanted = changes;
  for (DimChange& change : wanted) {
    wantsNumbers_ &= change.wanted.size >= 0;
    if (change.wanted.size < 0) change.wanted = {(change.oldSize + 1) / 2};
  }
  // All three have the same dynamic dims, and so number their symbols alike.
  doubled_ = probeOf(*old_, withSizesTimes(changes, 2));
  wanted_ = probeOf(*old_, wanted);
  completeFacts(*old_);
  for (const Value* input : graph().inputs) {
    fromInputs_.insert(input);
    for (const Dim& dim : input->fact.shape.value_or(Shape()))
      dim.forEachSymbol([&](const AtomPtr& symbol) { inputSymbols_.insert(symbol->id); });
  }
  for (const DimChange& change : changes) {
    reached_.insert(graph().inputs[change.input]);
    if (change.oldSize > 1) oldSizes_.insert(change.oldSize);
  }
  survey(graph());
}

void SizeProbes::survey(Graph& graph) {
  for (Node* node : graph.sort()) surveyNode(*node);
}

void SizeProbes::surveyNode(Node& node) {
  Values sources = node.captures();
  sources.insert(sources.end(), node.inputs().begin(), node.inputs().end());
  const auto readsOneOf = [&](const std::unordered_set<const Value*>& values) {
    return std::ranges::any_of(sources, [&](const Value* source) { return values.contains(source); });
  };
  const bool readsInputs = readsOneOf(fromInputs_);
  const bool isReached = readsOneOf(reached_);
  for (Graph* body : node.subgraphs()) {
    fromInputs_.insert(body->inputs.begin(), body->inputs.end());
    if (isReached) reached_.insert(body->inputs.begin(), body->inputs.end());
    survey(*body);
  }
  const auto holdsChangedSize = [&](const Value* value) {
    return reached_.contains(value) && value->fact.elements && !isFixed(value);
  };
  const bool mayFollow = readsOneOf(untraced_) || std::ranges::any_of(sources, holdsChangedSize) ||
                         std::ranges::any_of(sources, [&](const Value* source) { return follows(source); });
  computesSizes_ |= holdsChangedSize(inputOf(node, Role::Sizes));
  for (const Value* output : node.outputs) {
    if (output == nullptr) continue;
    if (readsInputs) fromInputs_.insert(output);
    const Shape* shape = output->shape();
    const bool isTraced =
        shape != nullptr && std::ranges::all_of(*shape, [&](const Dim& dim) { return isDerived(dim); });
    if (mayFollow && !isTraced) untraced_.insert(output);
    const bool roundsAway = wantsNumbers_ && hasAnyTrait(node.op, kConvolves | kPools) && isTraced &&
                            output->fact.shape == twinIn(wanted_, *output).fact.shape;
    if (isReached && !roundsAway) reached_.insert(output);
    for (size_t axis = 0; shape != nullptr && axis < shape->size(); ++axis) {
      if (const auto size = oldSize(*output, axis); size > 1) oldSizes_.insert(*size);
    }
  }
}

const Node& SizeProbes::doubled(const Node& node) const {
  return doubled_.model->node(doubled_.toClone.nodes[node.id]);
}

bool SizeProbes::isDerived(const Dim& dim) const {
  bool isFromInputs = dim.isKnown();
  dim.forEachSymbol([&](const AtomPtr& symbol) { isFromInputs &= inputSymbols_.contains(symbol->id); });
  return isFromInputs;
}

bool SizeProbes::differs(const Value& value, size_t axis, const ModelClone& probe) const {
  const Shape& own = *value.shape();
  const Shape* other = twinIn(probe, value).shape();
  return other != nullptr && other->size() == own.size() && own[axis] != (*other)[axis] && isDerived(own[axis]) &&
         isDerived((*other)[axis]);
}

bool SizeProbes::follows(const Value& value, size_t axis) const {
  return reached_.contains(&value) && value.shape() != nullptr && axis < value.shape()->size() &&
         (differs(value, axis, doubled_) || differs(value, axis, wanted_));
}

bool SizeProbes::follows(const Value* value) const {
  for (size_t axis = 0; value != nullptr && value->shape() != nullptr && axis < value->shape()->size(); ++axis) {
    if (follows(*value, axis)) return true;
  }
  return false;
}

std::optional<int64_t> SizeProbes::fixedSize(const Value& value, size_t axis) const {
  if (value.shape() == nullptr || axis >= value.shape()->size()) return std::nullopt;
  const Dim& size = (*value.shape())[axis];
  const auto agrees = [&](const ModelClone& probe) {
    const Shape* other = twinIn(probe, value).shape();
    return other != nullptr && other->size() == value.shape()->size() && (*other)[axis] == size;
  };
  return agrees(doubled_) && agrees(wanted_) ? size.constant() : std::nullopt;
}

std::optional<int64_t> SizeProbes::oldSize(const Value& value, size_t axis) const {
  return follows(value, axis) ? (*value.shape())[axis].constant() : std::nullopt;
}

std::optional<int64_t> SizeProbes::wantedSize(const Value& value, size_t axis) const {
  const Shape* shape = twinIn(wanted_, value).shape();
  return wantsNumbers_ && shape != nullptr && axis < shape->size() ? (*shape)[axis].constant() : std::nullopt;
}

bool SizeProbes::isFixed(const Value* value) const {
  if (value == nullptr) return false;
  if (!fromInputs_.contains(value)) return true;
  const auto& elements = value->fact.elements;
  return elements && elements == twinIn(doubled_, *value).fact.elements &&
         elements == twinIn(wanted_, *value).fact.elements;
}

}  // namespace onnxslim
