#include "rewrite/trace.hpp"

#include <algorithm>

#include "ir/print.hpp"

namespace onnxslim {

std::string describeRewrite(size_t number, const Rule& rule, const Patch& patch) {
  const auto unread = patch.unreadNodes();
  std::vector<const Node*> removed;
  std::ranges::copy_if(unread, std::back_inserter(removed), &Node::isAttached);
  std::ranges::sort(removed, {}, [](const Node* node) { return std::pair(node->position, node->id); });

  const std::string place = patch.root().op == Op::Return ? "the end of a graph" : patch.root().label();
  std::string lines = "#" + std::to_string(number) + " " + std::string(rule.name) + " at " + place + "\n";
  for (const Node* node : removed) lines += "  - " + printNode(*node) + "\n";
  for (const Node* node : patch.nodes()) {
    if (!unread.contains(node)) lines += "  + " + printNode(*node) + "\n";
  }
  for (const auto& [from, to] : patch.replacements())
    lines += "  " + printValue(from) + " becomes " + printValue(to) + "\n";
  for (const auto& [use, to] : patch.rewirings())
    lines += "  input " + std::to_string(use.index) + " of " + use.node->label() + " becomes " + printValue(to) + "\n";
  return lines;
}

}  // namespace onnxslim
