#include "check/lineage.hpp"

#include <algorithm>
#include <ranges>

#include "ir/walks.hpp"

namespace onnxslim {
namespace {

/// Unlike `isDeterministic`, this trusts unknown operators: a false alarm is better than an unchecked output.
bool drawsNumbers(const Node& node, int depth = 0) {
  constexpr int kDeepest = 64;
  if (node.op == Op::Foreign || depth > kDeepest) return false;
  if (isRandom(node.op) || (node.type == "Dropout" && !isDeterministic(node))) return true;
  std::vector<Graph*> graphs = node.subgraphs();
  if (node.op == Op::Call && !node.function->deterministic) graphs.push_back(node.function->body);
  return std::ranges::any_of(graphs, [&](const Graph* graph) {
    return std::ranges::any_of(graph->nodes(), [&](const Node* inner) { return drawsNumbers(*inner, depth + 1); });
  });
}

void narrow(Lineage& lineage, DataType type) {
  if (isFloat(type) && epsilonOf(type) > epsilonOf(lineage.narrowest)) lineage.narrowest = type;
}

}  // namespace

std::vector<Lineage> traceLineage(Model& model) {
  std::vector<Lineage> lineages(model.valueCount());
  for (const Node* node : model.graph->sort()) {
    Lineage lineage{drawsNumbers(*node)};
    for (const Value* read : readsOf(*node)) {
      lineage.isRandom |= lineages[read->id].isRandom;
      narrow(lineage, lineages[read->id].narrowest);
      // Widening a weight or an input loses nothing.
      if (!node->subgraphs().empty()) narrow(lineage, read->type());
    }
    for (const Value* output : node->outputs) {
      if (output == nullptr) continue;
      lineages[output->id] = lineage;
      narrow(lineages[output->id], output->type());
    }
  }
  return lineages;
}

Values ancestorsOf(Model& model, Value& value) {
  std::vector<bool> needed(model.valueCount());
  needed[value.id] = true;
  Values ancestors;
  for (const Node* node : std::views::reverse(model.graph->sort())) {
    const size_t before = ancestors.size();
    for (Value* output : node->outputs) {
      if (output != nullptr && needed[output->id]) ancestors.push_back(output);
    }
    if (ancestors.size() == before) continue;
    for (const Value* read : readsOf(*node)) needed[read->id] = true;
  }
  std::ranges::reverse(ancestors);
  return ancestors;
}

}  // namespace onnxslim
