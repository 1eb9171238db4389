#include <algorithm>
#include <map>
#include <unordered_map>

#include "rewrite/patch.hpp"

namespace onnxslim {

/// Counts uses as they would be, and follows them down to zero as the removal of dead nodes would.
std::unordered_set<const Node*> Patch::unreadNodes() const {
  std::unordered_map<const Value*, int64_t> addedUses;
  std::unordered_map<const Value*, const Value*> heirs;
  std::map<std::pair<uint32_t, size_t>, const Value*> rewired;
  std::vector<const Node*> candidates(nodes_.begin(), nodes_.end());
  const auto release = [&](const Value* value, int64_t uses) {
    if (value == nullptr) return;
    addedUses[value] -= uses;
    if (value->producer != nullptr) candidates.push_back(value->producer);
  };
  for (const auto& [use, to] : rewirings_) {
    release(use.node->input(use.index), 1);
    ++addedUses[to];
    rewired[{use.node->id, use.index}] = to;
  }
  for (const auto& [from, to] : replacements_) {
    const int64_t uses = std::ssize(from->uses()) + addedUses[from];
    release(from, uses);
    addedUses[to] += uses;
    heirs[from] = to;
  }
  for (const Node* node : nodes_) {
    for (const Value* input : node->inputs()) ++addedUses[input];
  }

  const auto heirOf = [&](const Value* value) { return heirs.contains(value) ? heirs.at(value) : value; };
  const auto isUnread = [&](const Value* output) {
    return output == nullptr || (!output->pinned && std::ssize(output->uses()) + addedUses[output] == 0);
  };
  std::unordered_set<const Node*> unread;
  while (!candidates.empty()) {
    const Node& node = *candidates.back();
    candidates.pop_back();
    if (!std::ranges::all_of(node.outputs, isUnread) || !unread.insert(&node).second) continue;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const auto change = rewired.find({node.id, i});
      const Value* input = change != rewired.end() ? change->second : node.input(i);
      release(node.isAttached() ? heirOf(input) : input, 1);
    }
    for (const Value* captured : node.captures()) release(heirOf(captured), 1);
  }
  return unread;
}

}  // namespace onnxslim
