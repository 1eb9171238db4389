#include "transforms/quantize/losses.hpp"

#include <algorithm>
#include <cmath>

#include "check/difference.hpp"
#include "check/lineage.hpp"
#include "observe/observer.hpp"
#include "samples/class_scores.hpp"
#include "samples/decoder_ports.hpp"

namespace onnxslim::quantize {
namespace {

std::string overrideName(size_t weight) { return "weight on trial " + std::to_string(weight); }

/// Each weight becomes an input with a default, so that one loaded model serves all trials.
std::unique_ptr<Model> withOverridableWeights(Model& model, const std::vector<Weight>& weights) {
  constexpr int64_t kFirstWithDefaults = 4;
  ModelClone clone = model.clone();
  Model& copy = *clone.model;
  copy.irVersion = std::max(copy.irVersion, kFirstWithDefaults);
  for (size_t i = 0; i < weights.size(); ++i) {
    Value& constant = copy.value(clone.toClone.values[weights[i].constant->id]);
    Value& input = copy.newValue(overrideName(i));
    input.graph = copy.graph;
    input.fact = constant.fact;
    DeclaredType declared{Fact::Kind::Tensor, constant.type(), std::vector<DeclaredType::Axis>()};
    for (const int64_t size : constant.constant->dims()) declared.axes->push_back({size});
    copy.graph->inputs.push_back(&input);
    copy.graph->inputPorts.push_back({input.name, declared, {}, constant.constant});
    replaceAllUses(constant, input);
  }
  return std::move(clone.model);
}

double lossOf(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual, Scores scores) {
  Agreement agreement;
  if (expected.size() == 1 && actual.size() == 1) agreement.add(expected[0], actual[0], scores);
  if (agreement.rows > 0) return std::max(0.0, agreement.divergence / static_cast<double>(agreement.rows));
  const Difference difference = differenceOf(expected, actual, {.absolute = INFINITY});
  return std::isfinite(difference.absolute) ? difference.overall * difference.overall : 1;
}

}  // namespace

std::vector<double> measureLosses(Model& model, const std::vector<Weight>& weights, const Plan& plan,
                                  const InputSet& inputs, Watch& watch) {
  watch.beginTask("measuring the loss from each weight");
  const Graph& graph = *model.graph;
  const std::optional<DecoderPorts> decoder = decoderPortsOf(graph);
  const std::vector<Lineage> lineages = traceLineage(model);
  std::vector<std::string> names;
  std::vector<Scores> scores;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    if (decoder && i != decoder->logits) continue;
    if (lineages[graph.outputs()[i]->id].isRandom) throw RuntimeFailure("its results are random");
    names.push_back(graph.outputPorts[i].name);
    scores.push_back(scoresIn(*graph.outputs()[i]));
  }
  Observer observer(*withOverridableWeights(model, weights), watch, Memory::Unlimited);
  const Outputs expected = observer.session().run(inputs, names);
  std::vector<double> losses(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!plan[i]) continue;
    watch.beginStep(std::to_string(i + 1) + " of " + std::to_string(weights.size()));
    InputSet trial = inputs;
    trial.push_back({overrideName(i), restored(weights[i], plan[i]->form, plan[i]->rounded)});
    const Outputs actual = observer.session().run(trial, names);
    for (size_t output = 0; output < names.size(); ++output)
      losses[i] += lossOf(expected[output], actual[output], scores[output]);
  }
  return losses;
}

}  // namespace onnxslim::quantize
