#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/walks.hpp"
#include "transforms/precision/steps.hpp"

namespace onnxslim {
namespace {

using Nodes = std::vector<Node*>;
/// By the names of their results.
using Producers = std::unordered_multimap<std::string_view, Node*>;

Nodes matchesIn(Model& model, const std::string& typeOrName) {
  Nodes nodes = nodesBelow(*model.graph);
  std::erase_if(nodes, [&](const Node* node) { return node->type != typeOrName && node->name != typeOrName; });
  return nodes;
}

Producers producersIn(Model& model) {
  Producers producers;
  for (Node* node : nodesBelow(*model.graph)) {
    for (const Value* output : node->outputs) {
      if (output != nullptr) producers.emplace(output->name, node);
    }
  }
  return producers;
}

/// A fusion keeps the name of its result, so it gives the first value downstream that the slimmed model still has.
Nodes successorsOf(Nodes pending, const Producers& slimmed) {
  Nodes successors;
  std::unordered_set<const Node*> seen(pending.begin(), pending.end());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Value* output : node->outputs) {
      if (output == nullptr) continue;
      const auto [first, last] = slimmed.equal_range(output->name);
      for (auto found = first; found != last; ++found) successors.push_back(found->second);
      if (first != last || isInteger(output->type())) continue;  // no float node stands for folded shape arithmetic
      for (const Use& use : output->uses()) {
        if (seen.insert(use.node).second) pending.push_back(use.node);
      }
    }
  }
  return successors;
}

/// From the nodes that give the results of inlined calls, back over the values that the original's graphs lack.
Nodes inlinedBodies(Nodes nodes, const Producers& original) {
  std::unordered_set<const Node*> seen(nodes.begin(), nodes.end());
  for (size_t i = 0; i < nodes.size(); ++i) {
    Values reads = nodes[i]->captures();
    std::ranges::copy(nodes[i]->inputs(), std::back_inserter(reads));
    for (const Value* read : reads) {
      if (read == nullptr || read->producer == nullptr || original.contains(read->name)) continue;
      if (seen.insert(read->producer).second) nodes.push_back(read->producer);
    }
  }
  return nodes;
}

}  // namespace

std::vector<uint32_t> findNodes(const std::string& typeOrName, Model& slimmed, Model& original) {
  if (typeOrName.empty()) return {};
  std::vector<uint32_t> ids;
  const auto add = [&](const Nodes& nodes) {
    for (const Node* node : nodes) {
      ids.push_back(node->id);
      for (Graph* nested : node->subgraphs())
        std::ranges::transform(nodesBelow(*nested), std::back_inserter(ids), &Node::id);
    }
  };
  const Producers producers = producersIn(slimmed);
  Nodes named = matchesIn(original, typeOrName);
  add(matchesIn(slimmed, typeOrName));
  add(successorsOf(named, producers));
  std::erase_if(named, [](const Node* node) { return node->op != Op::Call; });
  add(inlinedBodies(successorsOf(named, producers), producersIn(original)));
  return ids;
}

}  // namespace onnxslim
