#include "check/loss/judged_values.hpp"

#include <algorithm>

#include "check/lineage.hpp"
#include "ir/walks.hpp"
#include "samples/input_roles.hpp"

namespace onnxslim {
namespace {

/// Whether each dim of the value is fixed, or is a dim of an input.
bool followsFromInputSizes(const Value& value, const Graph& graph) {
  return value.shape() != nullptr && std::ranges::all_of(*value.shape(), [&](const Dim& dim) {
           return dim.constant() || std::ranges::any_of(graph.inputs, [&](const Value* input) {
                    return input->shape() != nullptr && std::ranges::count(*input->shape(), dim) > 0;
                  });
         });
}

bool choosesByFloats(const Node* node) {
  const bool chooses =
      node->op == Op::ArgMax || node->op == Op::ArgMin || node->op == Op::TopK || node->op == Op::NonMaxSuppression;
  return chooses && isFloat(node->input(0)->type());
}

struct Selections {
  Values rankings;
  std::unordered_set<const Value*> results;
};

Selections selectionsIn(Graph& graph) {
  Selections found;
  for (const Node* node : graph.sort()) {
    if (node->op == Op::Shape || node->op == Op::Size) continue;
    const auto isSelected = [&](const Value* read) { return found.results.contains(read); };
    const auto holdsChoice = [](Graph* inner) { return std::ranges::any_of(nodesBelow(*inner), choosesByFloats); };
    const bool follows = std::ranges::any_of(readsOf(*node), isSelected);
    if (!follows && choosesByFloats(node)) {
      for (Value* input : std::span(node->inputs()).first(node->op == Op::NonMaxSuppression ? 2 : 1)) {
        if (input->producer != nullptr && !input->isGraphOutput() && std::ranges::count(found.rankings, input) == 0)
          found.rankings.push_back(input);
      }
    }
    if (follows || choosesByFloats(node) || std::ranges::any_of(node->subgraphs(), holdsChoice))
      found.results.insert(node->outputs.begin(), node->outputs.end());
  }
  return found;
}

size_t rankOfOutput(const Graph& graph, size_t index) {
  if (const Shape* shape = graph.outputs()[index]->shape()) return shape->size();
  return graph.outputPorts[index].declared.axes.value_or(std::vector<DeclaredType::Axis>()).size();
}

constexpr size_t kRankOfCache = 4;

bool givesCaches(const Graph& graph) {
  bool takesTokens = false;
  bool takesCache = false;
  for (const Value* input : graph.inputs) {
    const InputRole role = roleOf(*input);
    takesTokens |= role.kind == InputRole::Kind::Index;
    takesCache |= role.growingAxis.has_value();
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const bool scoresTokens = takesTokens && scoresIn(*graph.outputs()[i]) == Scores::Logits;
    if (rankOfOutput(graph, i) == 3 && (takesCache || scoresTokens)) return true;
  }
  return false;
}

}  // namespace

std::vector<JudgedValue> judgedValuesOf(Model& model, bool needsScores) {
  using enum JudgedValue::Kind;
  Graph& graph = *model.graph;
  const Selections selections = selectionsIn(graph);
  const std::vector<Lineage> lineages = traceLineage(model);
  const bool hasCaches = givesCaches(graph);
  const auto choosesByOutput = [](const Value* output) {
    return std::ranges::any_of(output->uses(), choosesByFloats, &Use::node);
  };
  const bool hasRanking = !selections.rankings.empty() || std::ranges::any_of(graph.outputs(), choosesByOutput);
  std::vector<JudgedValue> values;
  const auto add = [&](Value* value, const std::string& name, JudgedValue::Kind kind) {
    values.push_back({value, name, kind, kind == Cache ? Scores::None : scoresIn(*value),
                      !followsFromInputSizes(*value, graph), hasRanking, lineages[value->id].isRandom});
  };
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Value* output = graph.outputs()[i];
    const bool isCache = hasCaches && rankOfOutput(graph, i) >= kRankOfCache;
    add(output, graph.outputPorts[i].name,
        isCache ? Cache : (selections.results.contains(output) ? Selection : Output));
  }
  for (Value* ranking : selections.rankings) add(ranking, ranking->name, Ranking);
  if (!needsScores || std::ranges::count(values, Scores::None, &JudgedValue::scores) < std::ssize(values))
    return values;
  const auto first = std::ranges::find_if(values, [](const JudgedValue& each) { return isFloat(each.value->type()); });
  if (first != values.end())
    first->scores = first->value->producedBy(Op::Softmax) ? Scores::Probabilities : Scores::Logits;
  return values;
}

}  // namespace onnxslim
