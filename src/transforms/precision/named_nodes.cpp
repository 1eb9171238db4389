#include "transforms/precision/named_nodes.hpp"

#include <algorithm>

#include "ir/walks.hpp"
#include "onnxslim/error.hpp"
#include "proto/operator_names.hpp"
#include "support/nearest_names.hpp"
#include "support/text.hpp"
#include "transforms/edit/inline.hpp"

namespace onnxslim {
namespace {

void addNestedNodes(std::vector<Node*>& nodes) {
  std::vector<Node*> nested;
  for (const Node* node : nodes) {
    for (Graph* graph : node->subgraphs()) std::ranges::copy(nodesBelow(*graph), std::back_inserter(nested));
  }
  nodes.insert(nodes.end(), nested.begin(), nested.end());
}

std::string typeWithDomain(const Node& node) { return fullOperatorName(node.domain, node.type); }

/// Node names hold slashes and brackets, so only `*` and `?` are special.
bool matchesGlob(std::string_view text, std::string_view glob) {
  if (text.empty()) return false;
  size_t atText = 0;
  size_t atGlob = 0;
  std::optional<std::pair<size_t, size_t>> afterStar;  // where to try again if the rest does not match
  while (atText < text.size()) {
    if (atGlob < glob.size() && glob[atGlob] == '*') {
      afterStar = {atText, ++atGlob};
    } else if (atGlob < glob.size() && (glob[atGlob] == '?' || glob[atGlob] == text[atText])) {
      ++atText;
      ++atGlob;
    } else if (afterStar) {
      atText = ++afterStar->first;
      atGlob = afterStar->second;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', atGlob) == std::string_view::npos;
}

bool isNamed(const Node& node, const std::string& name) {
  return matchesGlob(node.name, name) || matchesGlob(node.type, name) || matchesGlob(typeWithDomain(node), name);
}

void addNamesBelow(Graph& graph, std::set<std::string>& names) {
  for (const Node* node : nodesBelow(graph)) names.insert({node->name, node->type, typeWithDomain(*node)});
  names.erase("");
}

}  // namespace

std::set<std::string> namesOfNodes(Model& model) {
  std::set<std::string> names;
  addNamesBelow(*model.graph, names);
  if (model.functions.empty()) return names;
  addNamesBelow(*inlinedCopyOf(model)->graph, names);
  return names;
}

bool matchesAny(const std::string& name, const std::set<std::string>& known) {
  return std::ranges::any_of(known, [&](const std::string& each) { return matchesGlob(each, name); });
}

bool isOperatorType(const std::string& name) {
  static const std::set<std::string> kKnown = knownOperatorNames();
  return std::ranges::any_of(
      kKnown, [&](const std::string& full) { return full == name || full.substr(full.rfind('.') + 1) == name; });
}

void requireSpelledRight(std::string_view flag, const std::string& name, const std::set<std::string>& known) {
  if (matchesAny(name, known) || isOperatorType(name)) return;
  throw Error(std::string(flag) + " takes operator types and node names, and no node has " + quote(name) +
              ", so correct it or leave it out" + didYouMean(name, std::vector(known.begin(), known.end())));
}

NamedNodes::NamedNodes(const std::vector<std::string>& names, Model& model) {
  for (const std::string& name : names) groups_.push_back({name});
  follow(model);
}

NamedNodes NamedNodes::inClone(const ModelClone& clone) const {
  NamedNodes copy = *this;
  for (Group& group : copy.groups_) {
    std::erase_if(group.nodes, [&](const Node* node) { return clone.toClone.nodes[node->id] == IdMap::kNone; });
    for (Node*& node : group.nodes) node = &clone.model->node(clone.toClone.nodes[node->id]);
  }
  return copy;
}

void NamedNodes::requireKnown(std::string_view flag) const {
  for (const Group& group : groups_) requireSpelledRight(flag, group.name, known_);
}

void NamedNodes::follow(Model& model) {
  if (groups_.empty()) return;
  known_.merge(namesOfNodes(model));
  const std::vector<Node*> all = nodesBelow(*model.graph);
  for (Group& group : groups_) {
    group.nodes = model.origins.successorsOf(model, group.nodes);
    std::ranges::copy_if(all, std::back_inserter(group.nodes),
                         [&](const Node* node) { return isNamed(*node, group.name); });
    addNestedNodes(group.nodes);
    std::ranges::sort(group.nodes, {}, &Node::id);
    group.nodes.erase(std::ranges::unique(group.nodes).begin(), group.nodes.end());
  }
}

}  // namespace onnxslim
