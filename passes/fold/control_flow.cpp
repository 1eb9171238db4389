#include <algorithm>

#include "fold/fold.hpp"

namespace onnxslim {
namespace {

bool holdsPinnedValues(Graph& graph) {
  return !graph.opaqueValues.empty() || std::ranges::any_of(graph.sort(), [](const Node* node) {
    return std::ranges::any_of(node->outputs, [](const Value* output) { return output != nullptr && output->pinned; });
  });
}

Verdict inlineIf(Node& node, Patch& patch) {
  const auto condition = node.input(0)->fact.constantElements();
  if (!condition || condition->size() != 1) return Verdict::noMatch();
  Graph& branch = *node.subgraph(condition->front() != 0 ? "then_branch" : "else_branch");
  if (branch.outputs().size() != node.outputs.size() || !branch.inputs.empty()) return Verdict::noMatch();
  if (holdsPinnedValues(branch)) return Verdict::decline("its branch holds values that are referred to by name");
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    // The If may wrap a branch's result as an optional.
    if (branch.outputPorts[i].declared.kind == Fact::Kind::Other) return Verdict::decline("it returns an optional");
    if (node.outputs[i] != nullptr) patch.replace(node.outputs[i], branch.outputs()[i]);
  }
  patch.hoist(branch);
  return Verdict::rewrite();
}

}  // namespace

// Not skipped with folding: the other branch often does not fit the inferred shapes, and would then fail to load.
Rule inlineConstantIf() { return {"inline-if", {Op::If}, inlineIf, Rule::Group::Removal}; }

}  // namespace onnxslim
