#include "ir/origins.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/model.hpp"

namespace onnxslim {

void Origins::noteReplacement(const Value& from, const Value& to) {
  if (from.producer == nullptr) return;
  if (to.producer == nullptr || to.producer->isAttached()) {
    for (const Use& use : from.uses()) {
      noteRewiring(use);
      const bool becomesOutput = use.node->op == Op::Return && use.node->graph == to.graph;
      if (becomesOutput && to.producer != nullptr) noteSuccessor(*from.producer, *to.producer);
    }
    return;
  }
  recomputed_.push_back(from.id);
  std::unordered_set<const Node*> seen{to.producer};
  for (std::vector<const Node*> pending{to.producer}; !pending.empty();) {
    const Node& added = *pending.back();
    pending.pop_back();
    const bool isCopy = added.id < isCopy_.size() && isCopy_[added.id];
    if (!isCopy || &added == to.producer || added.op == from.producer->op) noteSuccessor(*from.producer, added);
    for (const Value* input : added.inputs()) {
      const Node* producer = input != nullptr ? input->producer : nullptr;
      if (producer != nullptr && !producer->isAttached() && seen.insert(producer).second) pending.push_back(producer);
    }
  }
}

void Origins::noteRewiring(const Use& use) {
  const Value* old = use.node->input(use.index);
  if (old == nullptr || old->producer == nullptr || isInteger(old->type())) return;
  formerReaders_.push_back({old->producer->id, use.node->id});
}

void Origins::noteCopy(const Node& original, const Node& copy) {
  if (copy.id >= isCopy_.size()) isCopy_.resize(copy.id + 1);
  isCopy_[copy.id] = true;
  noteSuccessor(original, copy);
}

void Origins::noteSuccessor(const Node& origin, const Node& successor) {
  successors_.push_back({origin.id, successor.id});
}

std::vector<Node*> Origins::successorsOf(Model& model, std::span<Node* const> nodes) const {
  if (nodes.empty()) return {};
  const auto isErased = [&](uint32_t id) { return !model.node(id).isAttached(); };
  std::vector<Link> links = successors_;
  std::ranges::copy_if(formerReaders_, std::back_inserter(links), [&](Link link) { return isErased(link.from); });

  // An erased node keeps its inputs, which gives the links between the nodes that a fusion swallowed.
  std::vector<bool> isRecomputed(model.valueCount());
  for (const uint32_t value : recomputed_) isRecomputed[value] = true;
  for (uint32_t reader = 0; reader < model.nodeCount(); ++reader) {
    if (!isErased(reader)) continue;
    for (const Value* input : model.node(reader).inputs()) {
      if (input == nullptr || input->producer == nullptr || isRecomputed[input->id]) continue;
      if (isErased(input->producer->id) && !isInteger(input->type())) links.push_back({input->producer->id, reader});
    }
  }
  std::ranges::sort(links, {}, &Link::from);

  std::vector<Node*> found;
  std::vector<bool> seen(model.nodeCount());
  std::vector<uint32_t> pending;
  std::ranges::transform(nodes, std::back_inserter(pending), &Node::id);
  while (!pending.empty()) {
    const uint32_t id = pending.back();
    pending.pop_back();
    if (seen[id]) continue;
    seen[id] = true;
    if (!isErased(id)) found.push_back(&model.node(id));
    for (const Link& link : std::ranges::equal_range(links, id, {}, &Link::from)) pending.push_back(link.to);
  }
  std::ranges::sort(found, {}, &Node::id);
  return found;
}

}  // namespace onnxslim
