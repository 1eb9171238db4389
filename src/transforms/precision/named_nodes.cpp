#include "transforms/precision/named_nodes.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "ir/walks.hpp"
#include "onnxslim/error.hpp"
#include "proto/history.hpp"
#include "proto/schema.hpp"
#include "support/nearest_names.hpp"
#include "support/text.hpp"
#include "transforms/edit/inline.hpp"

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

std::string typeWithDomain(const Node& node) {
  return (node.domain.empty() ? "ai.onnx" : node.domain) + "." + node.type;
}

void addNamesBelow(Graph& graph, std::set<std::string>& names) {
  for (const Node* node : nodesBelow(graph)) names.insert({node->name, node->type, typeWithDomain(*node)});
  names.erase("");
}

}  // namespace

bool isNamed(const Node& node, const std::string& name) {
  return !name.empty() && (node.name == name || node.type == name || typeWithDomain(node) == name);
}

std::set<std::string> namesOfNodes(Model& model) {
  std::set<std::string> names;
  addNamesBelow(*model.graph, names);
  if (model.functions.empty()) return names;
  addNamesBelow(*inlinedCopyOf(model)->graph, names);
  return names;
}

bool isOperatorType(const std::string& name) {
  const size_t dot = name.rfind('.');
  const std::string type = dot == std::string::npos ? name : name.substr(dot + 1);
  return std::ranges::any_of(std::array{"ai.onnx", "ai.onnx.ml", "com.microsoft"}, [&](std::string_view written) {
    const std::string domain(canonicalDomain(written));
    if (dot != std::string::npos && std::string_view(name).substr(0, dot) != written) return false;
    return (domain.empty() ? !versionsOf(type).empty()
                           : schemaVersion(domain, type, newestOpset(domain).value_or(1)) > 0) ||
           findOp(domain, type, 1, Op::Foreign) != Op::Foreign;
  });
}

void requireSpelledRight(std::string_view flag, const std::string& name, const std::set<std::string>& known) {
  if (known.contains(name) || isOperatorType(name)) return;
  throw Error(std::string(flag) + " takes operator types and node names, and no node has " + quote(name) +
              ", so correct it or leave it out" + didYouMean(name, std::vector(known.begin(), known.end())));
}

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

void NamedNodes::requireKnown(std::string_view flag) const {
  for (const Group& group : groups_) requireSpelledRight(flag, group.name, known_);
}

void NamedNodes::addMatches() {
  known_.merge(namesOfNodes(*model_));
  const std::vector<Node*> all = nodesBelow(*model_->graph);
  for (Group& group : groups_) {
    std::ranges::copy_if(all, std::back_inserter(group.nodes),
                         [&](const Node* node) { return isNamed(*node, group.name); });
    addNestedNodes(group.nodes);
    std::ranges::sort(group.nodes, {}, &Node::id);
    group.nodes.erase(std::ranges::unique(group.nodes).begin(), group.nodes.end());
  }
}

}  // namespace onnxslim
