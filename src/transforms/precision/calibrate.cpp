#include "transforms/precision/calibrate.hpp"

#include <algorithm>

#include "check/sensitive_inputs.hpp"
#include "ir/walks.hpp"
#include "observe/segmented_run.hpp"
#include "samples/class_scores.hpp"
#include "samples/input_roles.hpp"
#include "samples/special_tokens.hpp"
#include "transforms/lossy/front_end.hpp"

namespace onnxslim::precision {
namespace {

/// Without real samples, nothing says whether a model takes floats near 1, the bytes of a picture, or 16-bit audio.
constexpr double kPixelScale = 255;
constexpr double kAudioScale = 32768;

bool saturates(const Use& use) {
  const Op op = use.node->op;
  return op == Op::Tanh || op == Op::Sigmoid || op == Op::HardSigmoid || op == Op::Softmax || op == Op::LogSoftmax ||
         hasAnyTrait(op, kRecurs | kAttends);
}

bool takesPicture(const Graph& graph) {
  return std::ranges::any_of(graph.inputs,
                             [](const Value* input) { return input->fact.hasRank(4) && roleOf(*input).isConvolved; });
}

/// Logits this large give one class all the probability, which no classifier does on what it was made for.
bool hasWildScores(const Graph& graph, const Ranges& ranges) {
  constexpr double kLargestLogit = 200;
  return std::ranges::any_of(graph.outputs(), [&](const Value* output) {
    const Node* softmax = output->producedBy(Op::Softmax);
    return scoresIn(*output) != Scores::None &&
           ranges.of(softmax != nullptr ? *softmax->input(0) : *output) > kLargestLogit;
  });
}

/// Any model overflows on inputs that are far too large. So what overflows at a scale counts only if the model seems
/// made for it: a front end brings the numbers back down, or a network for pictures gives sensible results.
void heedIfPlausible(Model& model, double scale, const Ranges& scaled, Ranges& ranges) {
  const bool mayBeDeep = scale == kPixelScale && takesPicture(*model.graph);
  if (mayBeDeep && hasWildScores(*model.graph, scaled)) return;
  std::vector<int> layersBefore(model.valueCount());
  Values overflowing;
  for (const Node* node : nodesBelow(*model.graph)) {
    int layers = 0;
    for (const Value* read : readsOf(*node)) layers = std::max(layers, layersBefore[read->id]);
    layers += appliesWeight(*node) ? 1 : 0;
    for (Value* output : node->outputs) {
      if (output == nullptr) continue;
      layersBefore[output->id] = layers;
      if (scaled.of(*output) <= kAudioScale || ranges.of(*output) > kLargestSafe) continue;
      const bool isInFrontEnd = layers <= kMostFrontEndLayers && std::ranges::none_of(output->uses(), saturates);
      if ((output->isGraphOutput() && output->graph == model.graph) || (!isInFrontEnd && !mayBeDeep)) return;
      overflowing.push_back(output);
    }
  }
  for (const Value* value : overflowing) ranges.record({Ranges::Subject::Value, value->id}, *scaled.of(*value));
}

}  // namespace

void calibrate(Model& model, SamplePool& pool, Watch& watch, Ranges& ranges) {
  constexpr size_t kMostGenerated = 4;
  constexpr size_t kMostReal = 32;
  watch.beginTask("calibrating for fp16");
  std::vector<InputSet> samples = pool.forCalibration(pool.isReal() ? kMostReal : kMostGenerated);
  std::map<size_t, std::pair<double, Ranges>> scaledBySample;
  if (!pool.isReal()) {
    std::set<std::string> fixed = inputsOfFixedScale(*model.graph, pool.given());
    for (size_t i = 0; i < model.graph->inputs.size(); ++i) {
      if (roleOf(*model.graph->inputs[i]).growingAxis) fixed.insert(model.graph->inputPorts[i].name);
    }
    std::ranges::move(withSpecialTokens(*model.graph, pool.given(), samples), std::back_inserter(samples));
    for (const double scale : {kPixelScale, kAudioScale}) {
      InputSet loud = samples.front();
      if (!scaleInputs(loud, fixed, scale / 2, scale)) break;
      scaledBySample.emplace(samples.size(), std::pair(scale, Ranges()));
      samples.push_back(std::move(loud));
    }
  }
  const ModelClone probed = model.clone();
  Probes probes;
  applyTransform(probes.insertion(probed.toOriginal), *probed.model);
  const auto onSighting = [&](const Sighting& seen) {
    const auto scaled = scaledBySample.find(seen.sample);
    probes.read(seen.tensors.at(0), scaled != scaledBySample.end() ? scaled->second.second : ranges);
  };
  const Observation readings{
      {probed.model->graph->outputs().back()}, onSighting, {}, {}, RuntimeLevel::Unoptimized, pool.memory()};
  const RunFailures failures = failingOnAbort([&] { return runInSegments(*probed.model, samples, readings, watch); });
  if (std::ranges::none_of(failures.ofSamples, &std::string::empty)) throw RuntimeFailure(failures.ofSamples.front());
  for (const auto& [sample, scaled] : scaledBySample) heedIfPlausible(model, scaled.first, scaled.second, ranges);
}

}  // namespace onnxslim::precision
