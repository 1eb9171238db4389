#include "transforms/precision/calibrate.hpp"

#include "observe/observer.hpp"
#include "samples/special_tokens.hpp"

namespace onnxslim::precision {

std::optional<std::string> calibrate(Model& model, const CheckPlan& plan, Ranges& ranges) {
  plan.watch.beginTask("calibrating for fp16");
  const GivenInputs given = readGivenInputs(plan.options.inputs, model.graph->inputPorts);
  const ModelClone probed = model.clone();
  Probes probes;
  applyTransform(probes.insertion(probed.toOriginal), *probed.model);
  try {
    Observer observer(*probed.model, plan.watch, memoryFor(plan.options));
    const Runner run = [&](const InputSet& set) {
      plan.watch.beginStep("running it on " + describe(set));
      return observer.run(set);
    };
    const Samples samples = findSamples(model, given, run, MaskedRows::Avoided);
    if (samples.kept.empty()) return "it ran on none of the inputs tried, such as " + samples.dropped.front();
    for (const Sample& sample : samples.kept) probes.read(sample.outputs.back().at(0), ranges);
    for (const InputSet& set : withSpecialTokens(*model.graph, given, samples.kept)) {
      try {
        probes.read(run(set).back().at(0), ranges);
      } catch (const RunTooLong&) {
        break;
      } catch (const RuntimeFailure&) {
        continue;  // the model need not take every id
      }
    }
  } catch (const CheckTimeout&) {
    throw;
  } catch (const Error& failure) {
    return failure.what();
  }
  return std::nullopt;
}

}  // namespace onnxslim::precision
