#include "check/load.hpp"
#include "check/special_tokens.hpp"
#include "infer/inference.hpp"
#include "proto/export.hpp"
#include "proto/import.hpp"
#include "transforms/precision/steps.hpp"

namespace onnxslim {

std::unique_ptr<Model> importInferred(const Skeleton& skeleton, bool mutableInitializers) {
  std::unique_ptr<Model> model = importModel(deepCopy(skeleton), mutableInitializers).model;
  Inference(*model).run();
  return model;
}

std::optional<std::string> calibrate(const Skeleton& skeleton, const Options& options, precision::Ranges& ranges) {
  const std::unique_ptr<Model> plain = importInferred(skeleton, options.mutableInitializers);
  const GivenInputs given = readGivenInputs(options.check.value_or(CheckOptions()).inputs, plain->graph->inputPorts);
  const std::unique_ptr<Model> probed = importInferred(skeleton, options.mutableInitializers);
  const precision::Probes probes(*probed);
  std::vector<std::string> outputs;
  for (const Port& port : probed->graph->outputPorts) outputs.push_back(port.name);
  try {
    const Session session = loadSession(exportModel(*probed, false));
    const Runner run = [&](const InputSet& set) { return session.run(set, outputs); };
    const Samples samples = findSamples(*plain, given, run, MaskedRows::Avoided);
    if (samples.kept.empty()) return "it ran on none of the inputs tried: " + samples.refusal;
    for (const Sample& sample : samples.kept) probes.read(sample.outputs.back().at(0), ranges);
    for (const InputSet& set : withSpecialTokens(*plain->graph, given, samples.kept)) {
      try {
        probes.read(run(set).back().at(0), ranges);
      } catch (const RuntimeFailure&) {
        continue;  // the model need not take every id
      }
    }
  } catch (const Error& failure) {
    return failure.what();
  }
  return std::nullopt;
}

Skeleton withHalfEmulated(const Skeleton& skeleton) {
  if (!whyOpaque(skeleton).empty()) return skeleton;
  const std::unique_ptr<Model> model = importInferred(skeleton, false);
  precision::emulateHalf(*model);
  return exportModel(*model, false);
}

}  // namespace onnxslim
