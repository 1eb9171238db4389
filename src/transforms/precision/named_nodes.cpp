#include "transforms/precision/named_nodes.hpp"

#include <algorithm>
#include <stdexcept>

#include "ir/walks.hpp"

namespace onnxslim {
namespace {

/// By the id of a node that was exported: the nodes that stand for it after the import.
using Counterparts = std::vector<std::vector<Node*>>;

/// An export keeps a graph's nodes and their order. After them it may add Identity nodes that give outputs their names.
void findCounterparts(Graph& exported, Graph& reread, Counterparts& counterparts) {
  const std::vector<Node*>& before = exported.sort();
  const std::vector<Node*>& after = reread.sort();
  for (size_t i = 0; i < before.size(); ++i) {
    if (i >= after.size() || before[i]->type != after[i]->type) {
      throw std::logic_error(before[i]->label() + " was not exported in its place");
    }
    counterparts[before[i]->id].push_back(after[i]);
    const std::vector<Graph*> graphs = before[i]->subgraphs();
    for (size_t j = 0; j < graphs.size(); ++j) findCounterparts(*graphs[j], *after[i]->subgraphs().at(j), counterparts);
  }
  for (size_t i = 0; i < reread.outputs().size(); ++i) {
    Node* identity = reread.outputs()[i]->producer;
    if (identity == nullptr || identity->graph != &reread || identity->position < before.size()) continue;
    counterparts[exported.sink->id].push_back(identity);
    if (const Node* source = exported.outputs()[i]->producer) counterparts[source->id].push_back(identity);
  }
}

void addNestedNodes(std::vector<Node*>& nodes) {
  std::vector<Node*> nested;
  for (const Node* node : nodes) {
    for (Graph* graph : node->subgraphs()) std::ranges::copy(nodesBelow(*graph), std::back_inserter(nested));
  }
  nodes.insert(nodes.end(), nested.begin(), nested.end());
}

}  // namespace

NamedNodes::NamedNodes(const std::vector<std::string>& names, std::shared_ptr<Model> model) {
  if (names.empty()) return;
  model_ = std::move(model);
  for (const std::string& name : names) groups_.push_back({name});
  addMatches();
}

void NamedNodes::moveTo(std::shared_ptr<Model> reread) {
  if (groups_.empty()) return;
  Counterparts counterparts(model_->nodeCount());
  findCounterparts(*model_->graph, *reread->graph, counterparts);
  for (Group& group : groups_) {
    const std::vector<Node*> successors = model_->origins.successorsOf(*model_, group.nodes);
    group.nodes.clear();
    for (const Node* node : successors) std::ranges::copy(counterparts[node->id], std::back_inserter(group.nodes));
  }
  model_ = std::move(reread);
  addMatches();
}

void NamedNodes::addMatches() {
  const std::vector<Node*> all = nodesBelow(*model_->graph);
  for (Group& group : groups_) {
    if (group.name.empty()) continue;  // it would match every node that has no name
    std::ranges::copy_if(all, std::back_inserter(group.nodes),
                         [&](const Node* node) { return node->type == group.name || node->name == group.name; });
    addNestedNodes(group.nodes);
    std::ranges::sort(group.nodes, {}, &Node::id);
    group.nodes.erase(std::ranges::unique(group.nodes).begin(), group.nodes.end());
  }
}

}  // namespace onnxslim
