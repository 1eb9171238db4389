#include <algorithm>
#include <unordered_map>

#include "shape/regions/layout_change.hpp"
#include "shape/shape.hpp"
#include "support/min_cut.hpp"

namespace onnxslim {
namespace {

// These keep the time linear. A larger region changes piece by piece.
constexpr size_t kMostRegionNodes = 64;
constexpr size_t kMostNeighbors = 32;

/// The connected nodes that could work in the other layout. Each value among them needs one layout node, unless its
/// producer and all its readers agree on a layout. So the best choice of nodes is a minimum cut.
class Region {
 public:
  Region(Value& seed, const LayoutChange& change, const Graph& graph) : change_(change), graph_(graph) {
    addValue(seed);
    size_t next = 0;
    while (next < values_.size()) addNeighbors(*values_[next++]);  // which adds more values
  }

  /// The nodes that should change, in the order in which they were found.
  std::vector<const Node*> choose() {
    if (nodes_.empty()) return {};
    MinCut cut(nodes_.size());
    for (size_t i = 0; i < values_.size(); ++i) cut.tie(withFixedSides(*values_[i], touching_[i], cut), 1);
    const std::vector<bool> isChosen = cut.sourceSide();
    std::vector<const Node*> chosen;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (isChosen[i]) chosen.push_back(nodes_[i]);
    }
    return chosen;
  }

 private:
  /// Gives the indices of the nodes that touch it.
  std::vector<size_t>& addValue(Value& value) {
    const auto [entry, isNew] = indexOf_.try_emplace(&value, touching_.size());
    if (isNew) {
      values_.push_back(&value);
      touching_.emplace_back();
    }
    return touching_[entry->second];
  }

  void addNeighbors(const Value& value) {
    if (value.producer != nullptr) addNode(*value.producer);
    if (value.uses().size() > kMostNeighbors) return;
    for (const Use& use : value.uses()) {
      if (isDataInput(*use.node, use.index)) addNode(*use.node);
    }
  }

  void addNode(const Node& node) {
    if (nodes_.size() == kMostRegionNodes || node.graph != &graph_ || holds(node) || node.output() == nullptr ||
        node.inputs().size() + node.outputs.size() > kMostNeighbors || !change_.suits(node)) {
      return;
    }
    Values touched = change_.endsAt(node) ? Values() : node.outputs;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (!isDataInput(node, i) || change_.spares(*node.input(i))) continue;
      const auto& constant = node.input(i)->constant;
      if (constant && (bytesOf(constant->type()) == 0 || !mayCopyWeight(*node.input(i), node))) return;
      if (!constant) touched.push_back(node.input(i));
    }
    for (Value* value : touched) {
      if (value != nullptr && !change_.spares(*value)) addValue(*value).push_back(nodes_.size());
    }
    nodes_.push_back(&node);
  }

  bool holds(const Node& node) const { return std::ranges::count(nodes_, &node) > 0; }

  /// Adds what the nodes outside the region want of a value: the cut's source stands for the other layout, and its sink
  /// for the present one. A layout node that does not cancel takes either.
  std::vector<size_t> withFixedSides(const Value& value, std::vector<size_t> ends, const MinCut& cut) const {
    if (value.uses().size() > kMostNeighbors) {
      ends.push_back(cut.sink());
      return ends;
    }
    const Node* producer = value.producer;
    if (producer != nullptr && producer->graph == &graph_ && change_.mergesWith(*producer)) {
      if (change_.isUndoneBy(*producer)) ends.push_back(cut.source());
    } else if (producer == nullptr || !holds(*producer) || change_.endsAt(*producer)) {
      ends.push_back(cut.sink());
    }
    for (const auto& [reader, index] : value.uses()) {
      if (index == 0 && reader->graph == &graph_ && change_.mergesWith(*reader)) {
        if (change_.isMadeBy(*reader)) ends.push_back(cut.source());
      } else if (!holds(*reader) || !isDataInput(*reader, index)) {
        ends.push_back(cut.sink());
      }
    }
    return ends;
  }

  const LayoutChange& change_;
  const Graph& graph_;
  std::vector<const Node*> nodes_;
  Values values_;
  std::vector<std::vector<size_t>> touching_;
  std::unordered_map<const Value*, size_t> indexOf_;
};

/// Proposes the chosen nodes in the other layout, and the layout nodes around them.
class RegionBuilder {
 public:
  RegionBuilder(std::vector<const Node*> nodes, const LayoutChange& change, Patch& patch)
      : nodes_(std::move(nodes)), change_(change), patch_(patch) {}

  bool build() {
    return std::ranges::all_of(nodes_, [&](const Node* node) {
      return adapt(*node) && std::ranges::all_of(node->outputs, [&](Value* output) {
               return output == nullptr || serveReaders(*output);
             });
    });
  }

 private:
  bool isChosen(const Node* node) const { return std::ranges::count(nodes_, node) > 0; }

  bool adapt(const Node& node) {
    if (changed_.contains(node.output())) return true;
    Values inputs = node.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!isDataInput(node, i)) continue;
      inputs[i] = changed(inputs[i]);
      if (inputs[i] == nullptr) return false;
    }
    const Node* copy = change_.adapt(node, std::move(inputs), patch_);
    for (size_t i = 0; copy != nullptr && i < node.outputs.size(); ++i) changed_[node.outputs[i]] = copy->output(i);
    return copy != nullptr;
  }

  Value* changed(Value* value) {
    if (isChosen(value->producer)) {
      if (!adapt(*value->producer)) return nullptr;
      return change_.endsAt(*value->producer) && !change_.spares(*value) ? nullptr : changed_.at(value);
    }
    if (change_.spares(*value)) return value;
    const auto [entry, isNew] = changed_.try_emplace(value);
    if (!isNew) return entry->second;
    return entry->second = value->constant ? patch_.constant(change_.change(*value->constant), value->name)
                                           : change_.change(value, patch_);
  }

  bool serveReaders(Value& original) {
    Value* changed = changed_.at(&original);
    if (change_.endsAt(*original.producer) || change_.spares(original)) return replace(original, changed);
    bool isNeeded = false;
    for (const auto& [reader, index] : original.uses()) {
      if (index == 0 && reader->graph == original.graph && change_.mergesWith(*reader)) {
        if (!replace(*reader->output(), change_.restore(changed, original, reader, patch_))) return false;
      } else {
        isNeeded |= !isChosen(reader);
      }
    }
    return !isNeeded || replace(original, change_.restore(changed, original, nullptr, patch_));
  }

  bool replace(Value& from, Value* to) {
    if (to != nullptr) patch_.replace(&from, to);
    return to != nullptr;
  }

  std::vector<const Node*> nodes_;
  const LayoutChange& change_;
  Patch& patch_;
  std::unordered_map<const Value*, Value*> changed_;
};

}  // namespace

Verdict changeRegion(Value& seed, const LayoutChange& change, Patch& patch) {
  std::vector<const Node*> chosen = Region(seed, change, *patch.root().graph).choose();
  if (!chosen.empty() && RegionBuilder(std::move(chosen), change, patch).build() && patch.gain() > 0)
    return Verdict::rewrite();
  patch.clear();
  return Verdict::noMatch();
}

Rule cancelTransposes() {
  return {"cancel-transposes", {Op::Transpose}, [](Node& node, Patch& patch) {
            return transposeRegion(node, false, patch);
          }};
}

Rule chooseLayouts() {
  const auto apply = [](Node& node, Patch& patch) {
    return node.op == Op::Transpose ? transposeRegion(node, true, patch) : reshapeRegion(node, patch);
  };
  // A reduction adds its numbers in another order.
  return inexact(
      shapeBased({"choose-layout", {Op::Transpose, Op::Reshape, Op::Flatten, Op::Squeeze, Op::Unsqueeze}, apply}));
}

}  // namespace onnxslim
