#include <nlohmann/json.hpp>

#include <array>

#include "onnxslim/report.hpp"

// The keys are a promise: add to them, but never rename one or change its meaning without raising kReportSchema.
namespace onnxslim {
namespace {

using Json = nlohmann::ordered_json;

template <typename Item, typename Convert>
Json arrayOf(const std::vector<Item>& items, const Convert& convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json textOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json numberOrNull(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

Json axisOf(const PortSummary::Axis& axis) {
  const auto* name = std::get_if<std::string>(&axis);
  return name != nullptr ? textOrNull(*name) : Json(std::get<int64_t>(axis));
}

Json portOf(const PortSummary& port) {
  return {{"name", port.name}, {"type", port.type}, {"shape", port.shape ? arrayOf(*port.shape, axisOf) : Json()}};
}

Json tensorOf(const TensorSummary& tensor) {
  return {{"name", tensor.name}, {"type", tensor.type}, {"shape", tensor.shape}, {"bytes", tensor.bytes}};
}

Json needOf(const std::optional<RuntimeNeed>& need) {
  return need ? Json{{"version", need->version}, {"cause", textOrNull(need->cause)}} : Json();
}

Json entryOf(const ModelSummary& model, const char* role) {
  Json entry{{"role", role},
             {"name", model.name},
             {"path", textOrNull(model.path.generic_string())},
             {"nodes", model.nodes},
             {"bytes", model.bytes},
             {"ops", model.ops},
             {"opsets", model.opsets},
             {"inputs", arrayOf(model.inputs, portOf)},
             {"outputs", arrayOf(model.outputs, portOf)},
             {"largest_tensors", arrayOf(model.largestTensors, tensorOf)},
             {"oldest_onnxruntime", needOf(model.oldestOnnxRuntime)}};
  if (model.cost) entry["cost"] = Json::parse(formatCostJson(*model.cost));
  return entry;
}

Json outputOf(const OutputCheck& output) {
  constexpr std::array kStatuses{"matches", "differs", "random", "empty", "resized"};
  return {{"name", output.name},
          {"status", kStatuses.at(static_cast<size_t>(output.status))},
          {"absolute_error", output.absoluteError},
          {"relative_error", output.relativeError},
          {"cosine", numberOrNull(output.cosine)},
          {"unpooled_cosine", numberOrNull(output.unpooledCosine)},
          {"top1_agreement", numberOrNull(output.top1Agreement)},
          {"kl_divergence", numberOrNull(output.klDivergence)},
          {"noise", numberOrNull(output.noise)}};
}

Json leftOutOf(const LeftOutRewrite& fault) {
  return {{"rule", fault.rule}, {"node", fault.node}, {"reason", fault.symptom}, {"whole_rule", fault.wholeRule}};
}

Json checkOf(const CheckReport& check) {
  return {{"passed", check.passed()},
          {"samples", check.hasRealSamples ? "real" : "generated"},
          {"input_sets", check.inputSets},
          {"dropped_sets", check.dropReasons.size()},
          {"outputs", arrayOf(check.outputs, outputOf)},
          {"left_out", arrayOf(check.leftOut, leftOutOf)},
          {"drop_reasons", check.dropReasons},
          {"unvaried_dims", check.unvariedDims},
          {"unreached_branches", check.unreachedBranches},
          {"default_level_gap", textOrNull(check.defaultLevelGap)}};
}

Json lossOf(const CheckReport& loss) {
  Json entry = checkOf(loss);
  entry["held_out"] = !loss.sharesCalibrationSample;
  entry["safer_layers"] = arrayOf(
      loss.saferLayers, [](const SaferLayer& layer) { return Json{{"name", layer.name}, {"form", layer.form}}; });
  return entry;
}

Json latencyOf(const Latency& latency) {
  const auto ifTimed = [&](const Json& figure) { return latency.whyUntimed.empty() ? figure : Json(); };
  return {{"before_ms", ifTimed(latency.secondsBefore * 1000)},
          {"after_ms", ifTimed(latency.secondsAfter * 1000)},
          {"ratio", ifTimed(latency.ratio)},
          {"slower", ifTimed(latency.isSlower())},
          {"inputs", ifTimed(latency.inputs)},
          {"why_untimed", textOrNull(latency.whyUntimed)}};
}

Json quantizationOf(const QuantizeReport& report) {
  const auto quantized = [](const QuantizedWeight& weight) {
    return Json{{"name", weight.name},
                {"bits", weight.bits},
                {"block_size", weight.blockSize ? Json(*weight.blockSize) : Json()},
                {"bytes_before", weight.bytesBefore},
                {"bytes_after", weight.bytesAfter},
                {"integer_arithmetic", weight.isInteger}};
  };
  const auto kept = [](const FloatWeight& weight) {
    return Json{{"name", weight.name}, {"bytes", weight.bytes}, {"reason", weight.reason}};
  };
  return {{"share", report.share()},
          {"quantized", arrayOf(report.quantized, quantized)},
          {"kept_float", arrayOf(report.keptFloat, kept)}};
}

Json resultOf(const Report& run, const char* role) {
  Json entry = entryOf(run.after, role);
  entry["rewrites"] = run.rewrites;
  entry["check"] = run.check ? checkOf(*run.check) : Json();
  entry["seconds"] = run.seconds;
  entry["missed_fusions"] = run.missedFusions;
  entry["obstacles"] =
      run.obstacles ? Json{{"consumer", run.obstacles->consumer}, {"nodes", run.obstacles->nodes}} : Json();
  entry["near_misses"] = arrayOf(run.nearMisses, [](const NearMiss& miss) {
    return Json{{"rule", miss.rule}, {"node", miss.node}, {"reason", miss.reason}};
  });
  entry["kept_fp32"] =
      arrayOf(run.keptFp32, [](const KeptNode& kept) { return Json{{"node", kept.node}, {"reason", kept.reason}}; });
  entry["quantization"] = run.quantization ? quantizationOf(*run.quantization) : Json();
  entry["loss"] = run.loss ? lossOf(*run.loss) : Json();
  entry["latency"] = run.latency ? latencyOf(*run.latency) : Json();
  entry["variants"] = arrayOf(run.variants, [](const Report& variant) { return resultOf(variant, "variant"); });
  entry["notes"] = run.notes;
  entry["warnings"] = run.warnings;
  return entry;
}

Json gateOf(const GateResult& gate) {
  return {{"gate", gate.gate}, {"model", gate.model}, {"passed", gate.passed}, {"message", gate.message}};
}

Json errorOf(const Failure& failure) {
  constexpr std::array kKinds{"input", "check", "usage"};
  return {{"kind", kKinds.at(static_cast<size_t>(failure.kind))},
          {"path", textOrNull(failure.path.generic_string())},
          {"message", failure.message}};
}

}  // namespace

std::string formatJson(const Outcome& outcome) {
  Json models = Json::array();
  for (const Report& run : outcome.runs) {
    models.push_back(entryOf(run.before, "before"));
    models.push_back(resultOf(run, "after"));
  }
  for (const ModelSummary& model : outcome.inspected) models.push_back(entryOf(model, "inspected"));
  const Json report{{"schema", kReportSchema},
                    {"models", std::move(models)},
                    {"copied", outcome.copied},
                    {"left_behind", outcome.leftBehind},
                    {"gates", arrayOf(outcome.gates, gateOf)},
                    {"warnings", outcome.warnings},
                    {"errors", arrayOf(outcome.failures, errorOf)}};
  // Only ASCII is written, because some shells decode a program's output in their own code page.
  return report.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace onnxslim
