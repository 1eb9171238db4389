#include "check/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "check/load.hpp"
#include "check/sensitive_inputs.hpp"
#include "infer/inference.hpp"
#include "proto/import.hpp"
#include "support/text.hpp"
#include "tensor/recipes.hpp"

namespace onnxslim {
namespace {

/// A model that has dropped an input is not fed it.
Outputs runOn(const Session& session, InputSet inputs, const std::vector<std::string>& outputs, const Graph& original) {
  const std::vector<std::string> taken = session.inputNames();
  std::erase_if(inputs, [&](const NamedTensor& input) {
    const bool overrides = std::ranges::find(original.inputPorts, input.name, &Port::name)->fallback.has_value();
    return !overrides && std::ranges::count(taken, input.name) == 0;
  });
  return session.run(inputs, outputs);
}

/// Whether inputs have defaults and none of them is given. As constants they then tell more about the other inputs.
bool keepsAllDefaults(const std::vector<Port>& ports, const GivenInputs& given) {
  const auto hasDefault = [](const Port& port) { return port.fallback.has_value(); };
  const auto isOverridden = [&](const Port& port) { return hasDefault(port) && given.contains(port.name); };
  return std::ranges::any_of(ports, hasDefault) && std::ranges::none_of(ports, isOverridden);
}

/// Turns each input that has a default into that constant.
void freezeDefaults(Model& model) {
  Graph& main = *model.graph;
  for (size_t i = 0; i < main.inputs.size(); ++i) {
    const Port& port = main.inputPorts[i];
    if (!port.fallback) continue;
    replaceAllUses(*main.inputs[i], model.newConstant(*port.fallback, port.name));
    main.inputs[i] = nullptr;
  }
  std::erase(main.inputs, nullptr);
  std::erase_if(main.inputPorts, [](const Port& port) { return port.fallback.has_value(); });
}

void adapt(Tensor& tensor, DataType type) {
  const auto isHalfOrSingle = [](DataType each) { return each == DataType::Float16 || each == DataType::Float; };
  if (tensor.type() != type && isHalfOrSingle(tensor.type()) && isHalfOrSingle(type)) tensor = converted(tensor, type);
}

}  // namespace

Reference::Reference(Skeleton original, const std::filesystem::path& file, CheckOptions options, Comparison comparison)
    : original_(std::move(original)),
      options_(std::move(options)),
      comparison_(comparison),
      model_(importModel(deepCopy(original_), true).model) {
  const GivenInputs given = readGivenInputs(options_.inputs, model_->graph->inputPorts);
  if (keepsAllDefaults(model_->graph->inputPorts, given)) freezeDefaults(*model_);
  Inference(*model_).run();
  lineages_ = traceLineage(*model_);
  for (const Port& port : model_->graph->outputPorts) outputNames_.push_back(port.name);
  const Values& outputs = model_->graph->outputs();
  if (std::ranges::all_of(outputs, [&](const Value* output) { return lineages_[output->id].isRandom; })) {
    throw CheckFailure(outputs.empty() ? "it has no outputs" : "every output depends on a random operator");
  }
  try {
    const Session session = loadSession(original_, file);
    const Runner run = [&](const InputSet& inputs) { return session.run(inputs, outputNames_); };
    const MaskedRows rows = comparison == Comparison::SamePrecision ? MaskedRows::Included : MaskedRows::Avoided;
    samples_ = findSamples(*model_, given, run, rows);
    // An fp16 model rounds hundreds of values, so its inputs get a small share of the tolerance.
    const bool rounds = comparison == Comparison::AcrossPrecisions;
    const Tolerance forInputs{kAcrossPrecisions.relative / (rounds ? 8 : 2), kAcrossPrecisions.absolute};
    for (Sample& sample : samples_.kept) scaleDownIfSensitive(sample, given, forInputs, rounds, run);
  } catch (const RuntimeFailure& failure) {
    throw CheckFailure(std::string("ONNX Runtime cannot load it: ") + failure.what());
  }
  requireComparable();
}

void Reference::requireComparable() const {
  if (samples_.kept.empty()) {
    for (const Port& port : model_->graph->inputPorts) {
      if (port.declared.kind == Fact::Kind::Tensor || port.fallback) continue;
      throw CheckFailure("only tensors can be fed, and it does not run without its input " + quote(port.name) +
                         ". ONNX Runtime said: " + samples_.refusal);
    }
    throw CheckFailure("it ran on none of the inputs tried; --model-check-inputs gives others. ONNX Runtime said: " +
                       samples_.refusal);
  }
  for (const Sample& sample : samples_.kept) {
    for (size_t i = 0; i < outputNames_.size(); ++i) {
      if (!lineageOf(i).isRandom && differenceOf(sample.outputs[i], sample.outputs[i], {}).compared > 0) return;
    }
  }
  throw CheckFailure("its outputs are empty or not finite on all inputs tried; --model-check-inputs gives others");
}

Tolerance Reference::toleranceFor(const Value& value) const {
  const bool isAcross = comparison_ == Comparison::AcrossPrecisions;
  const Tolerance usual = isAcross ? kAcrossPrecisions : defaultTolerance(lineages_[value.id].narrowest);
  return {options_.rtol.value_or(usual.relative), options_.atol.value_or(usual.absolute)};
}

Outputs Reference::runLike(const Session& session, const Sample& sample) const {
  InputSet inputs = sample.inputs;
  if (comparison_ == Comparison::SamePrecision) return runOn(session, inputs, outputNames_, *model_->graph);
  const std::map<std::string, DataType> types = session.inputTypes();
  for (NamedTensor& input : inputs) {
    if (const auto found = types.find(input.name); found != types.end()) adapt(input.tensor, found->second);
  }
  Outputs outputs = runOn(session, inputs, outputNames_, *model_->graph);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (sample.outputs[i].empty()) continue;
    for (Tensor& item : outputs[i]) adapt(item, sample.outputs[i].front().type());
  }
  return outputs;
}

Reference::Findings Reference::examine(const Skeleton& candidate, const std::filesystem::path& file) const {
  Findings findings{std::vector<Difference>(outputNames_.size())};
  const auto complain = [&](std::string complaint) {
    if (findings.mismatch.empty()) findings.mismatch = std::move(complaint);
  };
  std::string step = "load it";
  try {
    const Session session = loadSession(candidate, file);
    for (const Sample& sample : samples_.kept) {
      step = "run it on " + describe(sample.inputs);
      const Outputs outputs = runLike(session, sample);
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (lineageOf(i).isRandom) continue;
        const Difference difference =
            differenceOf(sample.outputs[i], outputs[i], toleranceFor(*model_->graph->outputs()[i]));
        findings.outputs[i].add(difference);
        if (difference.complaint.empty() || findings.place) continue;
        findings.place = {&sample, i};
        complain(
            fmt::format("output {} {}, on {}", quote(outputNames_[i]), difference.complaint, describe(sample.inputs)));
      }
    }
  } catch (const RuntimeFailure& failure) {
    complain(fmt::format("ONNX Runtime cannot {}: {}", step, failure.what()));
    findings.outputs.clear();
  }
  return findings;
}

CheckReport Reference::judge(const Skeleton& candidate, const std::filesystem::path& file) const {
  using Status = OutputCheck::Status;
  const Findings findings = examine(candidate, file);
  CheckReport report{.mismatch = findings.mismatch, .droppedSets = samples_.dropped};
  for (const Sample& sample : samples_.kept) report.inputSets.push_back(describe(sample.inputs));
  for (size_t i = 0; i < findings.outputs.size(); ++i) {
    const Difference& difference = findings.outputs[i];
    const Status agreed = difference.compared > 0 ? Status::Matches : Status::Empty;
    const Status status = difference.complaint.empty() ? agreed : Status::Differs;
    report.outputs.emplace_back(outputNames_[i], lineageOf(i).isRandom ? Status::Random : status, difference.absolute,
                                difference.relative);
  }
  return report;
}

std::string Reference::firstDifference(const Skeleton& candidate) const {
  const auto place = examine(candidate, {}).place;
  if (!place) return {};
  const std::vector<std::string> theirs = resultNames(candidate);
  const std::unordered_set<std::string_view> known(theirs.begin(), theirs.end());
  Values shared = ancestorsOf(*model_, *model_->graph->outputs()[place->second]);
  std::erase_if(shared, [&](const Value* value) { return !known.contains(value->name); });
  std::vector<std::string> names;
  for (const Value* value : shared) names.push_back(value->name);
  const auto valuesIn = [&](const Skeleton& skeleton) {
    return runOn(loadSession(withOutputs(skeleton, names)), place->first->inputs, names, *model_->graph);
  };
  try {
    const Outputs expected = valuesIn(original_);
    const Outputs actual = valuesIn(candidate);
    for (size_t i = 0; i < shared.size(); ++i) {
      const std::string complaint = differenceOf(expected[i], actual[i], toleranceFor(*shared[i])).complaint;
      if (!complaint.empty())
        return fmt::format("{}, from {}, {}", quote(names[i]), shared[i]->producer->label(), complaint);
    }
  } catch (const RuntimeFailure&) {
    return {};  // the mismatch stands, only not where it begins
  }
  return {};
}

}  // namespace onnxslim
