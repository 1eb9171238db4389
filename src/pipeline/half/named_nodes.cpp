#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "io/reader.hpp"
#include "pipeline/half/steps.hpp"
#include "proto/import.hpp"

namespace onnxslim {
namespace {

std::vector<const Node*> nodesOf(Model& model) {
  std::vector<const Node*> nodes;
  forEachGraph(*model.graph, [&](Graph& graph) { std::ranges::copy(graph.sort(), std::back_inserter(nodes)); });
  return nodes;
}

std::vector<const Node*> matchesIn(Model& model, const std::string& typeOrName) {
  std::vector<const Node*> nodes = nodesOf(model);
  std::erase_if(nodes, [&](const Node* node) { return node->type != typeOrName && node->name != typeOrName; });
  return nodes;
}

/// A fusion keeps the name of its result, so it gives the first value downstream that the slimmed model still has.
std::vector<const Node*> successorsOf(std::vector<const Node*> pending, Model& slimmed) {
  std::unordered_multimap<std::string_view, const Node*> producers;
  for (const Node* node : nodesOf(slimmed)) {
    for (const Value* output : node->outputs) {
      if (output != nullptr) producers.emplace(output->name, node);
    }
  }
  std::vector<const Node*> successors;
  std::unordered_set<const Node*> seen(pending.begin(), pending.end());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Value* output : node->outputs) {
      if (output == nullptr) continue;
      const auto [first, last] = producers.equal_range(output->name);
      for (auto found = first; found != last; ++found) successors.push_back(found->second);
      for (const Use& use : output->uses()) {
        if (first == last && use.node->op != Op::Shape && seen.insert(use.node).second) pending.push_back(use.node);
      }
    }
  }
  return successors;
}

}  // namespace

std::vector<uint32_t> findNodes(const std::string& typeOrName, Model& slimmed, const std::filesystem::path& original) {
  if (typeOrName.empty()) return {};
  std::vector<const Node*> nodes = matchesIn(slimmed, typeOrName);
  if (nodes.empty()) {
    const std::unique_ptr<Model> model = importModel(readModel(original).skeleton, false).model;
    nodes = successorsOf(matchesIn(*model, typeOrName), slimmed);
  }
  std::vector<uint32_t> ids;
  std::ranges::transform(nodes, std::back_inserter(ids), &Node::id);
  return ids;
}

}  // namespace onnxslim
