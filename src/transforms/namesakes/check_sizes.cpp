#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "infer/inference.hpp"
#include "infer/prover.hpp"
#include "infer/size_check.hpp"
#include "support/text.hpp"
#include "support/wording.hpp"
#include "transforms/namesakes/namesakes.hpp"

namespace onnxslim {
namespace {

/// For each group, one axis of each size that the graph lets differ from the others.
std::vector<std::vector<InputAxis>> unprovenIn(const Model& model, Graph& graph, const EqualAxes& assumed) {
  std::vector<std::vector<InputAxis>> groups = assumed.groups();
  for (std::vector<InputAxis>& group : groups) {
    std::unordered_set<Dim, DimHash> seen;
    std::vector<InputAxis> unproven;
    for (const InputAxis& axis : group) {
      const Dim size = Prover(graph).resolve(model.graph->inputs[axis.input]->shape()->at(axis.axis));
      if (seen.insert(size).second) unproven.push_back(axis);
    }
    group = std::move(unproven);
  }
  std::erase_if(groups, [](const std::vector<InputAxis>& group) { return group.size() < 2; });
  return groups;
}

TransformResult addSizeChecks(Model& model) {
  std::vector<std::pair<Graph*, EqualAxes>> assumed;
  forEachGraph(*model.graph, [&](Graph& graph) {
    if (!graph.equalAxes.empty()) assumed.emplace_back(&graph, std::exchange(graph.equalAxes, {}));
  });
  forgetFacts(model);  // only what the nodes themselves demand may count
  completeFacts(model);
  std::set<std::string> names;
  // Inner graphs come first, while they still read the inputs themselves.
  for (const auto& [graph, axes] : std::views::reverse(assumed)) {
    if (const auto groups = unprovenIn(model, *graph, axes); !groups.empty()) addSizeCheck(model, *graph, groups);
    for (const std::vector<InputAxis>& group : axes.groups())
      names.insert(quote(model.graph->inputPorts[group[0].input].declared.axes.value().at(group[0].axis).name));
  }
  return {{"Inputs must now agree on the size of an axis that they name alike, or a run fails. That holds for " +
           listOf({names.begin(), names.end()}) + "."}};
}

}  // namespace

bool assumesSizes(Model& model) {
  bool assumes = false;
  forEachGraph(*model.graph, [&](const Graph& graph) { assumes |= !graph.equalAxes.empty(); });
  return assumes;
}

Transform checkAssumedSizes() { return {"check-sizes", addSizeChecks}; }

}  // namespace onnxslim
