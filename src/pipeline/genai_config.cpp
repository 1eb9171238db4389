#include "pipeline/genai_config.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>
#include <set>

#include "infer/inference.hpp"
#include "io/reader.hpp"
#include "platform/pending_file.hpp"
#include "proto/import.hpp"
#include "support/text.hpp"
#include "transforms/decoder/cache_buffers.hpp"

namespace onnxslim {
namespace {

using Json = nlohmann::ordered_json;

Json readSettings(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return Json::object();
  Json settings = Json::parse(std::ifstream(path, std::ios::binary), nullptr, false);
  if (!settings.is_object()) throw Error(quote(path.string()) + " is not a JSON object in UTF-8");
  return settings;
}

/// The first of these keys that has a number or a list, in the first of the settings that has one.
Json settingAmong(const std::vector<Json>& sources, std::initializer_list<const char*> keys, Json fallback) {
  for (const Json& settings : sources) {
    for (const char* key : keys) {
      const Json found = settings.value(key, Json());
      if (found.is_number_integer() || (found.is_array() && !found.empty())) return found;
    }
  }
  return fallback;
}

/// The name of each layer's port, with %d for the number of the layer.
std::string patternOf(const std::vector<std::string>& names) {
  const std::string& first = names.front();
  for (size_t at = first.find('0'); at != std::string::npos && first.find('%') == std::string::npos;
       at = first.find('0', at + 1)) {
    const auto with = [&](const std::string& number) { return first.substr(0, at) + number + first.substr(at + 1); };
    size_t layer = 0;
    while (layer < names.size() && names[layer] == with(std::to_string(layer))) ++layer;
    if (layer == names.size()) return with("%d");
  }
  throw Error("the names of its caches, such as " + quote(first) + ", do not count the layers");
}

/// The caches are the keys and the values of each layer in turn.
Json cachePatterns(const Graph& graph, const DecoderPorts& ports, bool ofOutputs, size_t first) {
  std::vector<std::string> names;
  for (size_t i = first; i < ports.caches.size(); i += 2) {
    const DecoderPorts::Cache& cache = ports.caches[i];
    names.push_back(ofOutputs ? graph.outputPorts[cache.output].name : graph.inputPorts[cache.input].name);
  }
  return patternOf(names);
}

int64_t queryHeadsOf(Graph& graph, int64_t keyHeads) {
  for (const Node* node : graph.sort()) {
    if (hasAnyTrait(node->op, kAttends))
      return node->intAttribute("num_heads", node->intAttribute("q_num_heads", keyHeads));
  }
  return keyHeads;
}

int64_t widthOf(const Value& ids) {
  for (const Use& use : ids.uses()) {
    const Value* rows = use.node->output();
    if (rows != nullptr && rows->fact.hasRank(3) && isFloat(rows->type())) return rows->shape()->back().offset();
  }
  return 0;
}

Json describeDecoder(Graph& graph, const DecoderPorts& ports, const std::filesystem::path& name) {
  const Shape& shape = *graph.inputs[ports.caches[0].input]->shape();
  const auto isAlike = [&](const DecoderPorts::Cache& cache) {
    const Value& past = *graph.inputs[cache.input];
    return past.fact.hasRank(4) && cache.lengthAxis == 2 && shape[1].isConstant() && shape[3].isConstant() &&
           (*past.shape())[1] == shape[1] && (*past.shape())[3] == shape[3];
  };
  if (ports.caches.size() % 2 != 0 || !std::ranges::all_of(ports.caches, isAlike))
    throw Error("its caches are not keys and values of one shape for each layer");
  Json inputs{{"input_ids", graph.inputPorts[ports.ids].name}};
  if (ports.mask) inputs["attention_mask"] = graph.inputPorts[*ports.mask].name;
  if (ports.positions) inputs["position_ids"] = graph.inputPorts[*ports.positions].name;
  inputs["past_key_names"] = cachePatterns(graph, ports, false, 0);
  inputs["past_value_names"] = cachePatterns(graph, ports, false, 1);
  const int64_t heads = queryHeadsOf(graph, shape[1].offset());
  const int64_t width = widthOf(*graph.inputs[ports.ids]);
  return {{"filename", name.generic_string()},
          {"session_options", {{"provider_options", Json::array()}}},
          {"num_hidden_layers", ports.caches.size() / 2},
          {"num_attention_heads", heads},
          {"num_key_value_heads", shape[1].offset()},
          {"head_size", shape[3].offset()},
          {"hidden_size", width > 0 ? width : heads * shape[3].offset()},
          {"inputs", inputs},
          {"outputs",
           {{"logits", graph.outputPorts[ports.logits].name},
            {"present_key_names", cachePatterns(graph, ports, true, 0)},
            {"present_value_names", cachePatterns(graph, ports, true, 1)}}}};
}

/// Nothing if the model is no decoder. `name` is its path from the folder of the settings.
std::optional<std::string> genAiConfigOf(const std::filesystem::path& model, const std::filesystem::path& name,
                                         const std::filesystem::path& sourceFolder) {
  constexpr int kUsualContext = 2048;
  Skeleton skeleton = readModel(model).skeleton;
  if (!whyOpaque(skeleton).empty()) return std::nullopt;
  const std::unique_ptr<Model> decoder = importModel(std::move(skeleton), false).model;
  Inference(*decoder).run();
  Graph& graph = *decoder->graph;
  const std::optional<DecoderPorts> ports = decoderPortsOf(graph);
  if (!ports) return std::nullopt;

  std::vector<Json> sources{readSettings(sourceFolder / "generation_config.json"),
                            readSettings(sourceFolder / "config.json")};
  if (const Json text = sources.back().value("text_config", Json()); text.is_object()) sources.push_back(text);
  const Json context =
      settingAmong(sources, {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length"}, kUsualContext);
  const Json end = settingAmong(sources, {"eos_token_id"}, Json());
  if (end.is_null()) throw Error(quote((sourceFolder / "config.json").string()) + " has no eos_token_id");
  const Json& oneEnd = end.is_array() ? end.front() : end;
  const Json config{
      {"model",
       {{"type", "decoder"},
        {"vocab_size", ports->vocabulary},
        {"context_length", context},
        {"bos_token_id", settingAmong(sources, {"bos_token_id"}, oneEnd)},
        {"eos_token_id", end},
        {"pad_token_id", settingAmong(sources, {"pad_token_id"}, oneEnd)},
        {"decoder", describeDecoder(graph, *ports, name)}}},
      {"search",
       {{"max_length", context}, {"past_present_share_buffer", ports->mask && takesCacheBuffers(graph, *ports)}}}};
  return config.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

/// The nearest folder above a model that has a config.json. Both paths are relative to `input`.
std::optional<std::filesystem::path> settingsFolderOf(const std::filesystem::path& input, std::filesystem::path name) {
  std::error_code error;
  while (!name.empty()) {
    name = name.parent_path();
    if (std::filesystem::is_regular_file(input / name / "config.json", error)) return name;
  }
  return std::nullopt;
}

void publishText(const std::filesystem::path& path, const std::string& text) {
  requireReplaceable(path);
  PendingFile file(path, text.size());
  file.write(0, std::as_bytes(std::span(text)));
  file.publish();
}

}  // namespace

void writeGenAiConfigs(const std::filesystem::path& input, const std::filesystem::path& output, Outcome& outcome) {
  constexpr const char* kName = "genai_config.json";
  std::set<std::filesystem::path> described;
  for (Report& run : outcome.runs) {
    const std::filesystem::path name = run.after.name;
    const std::optional<std::filesystem::path> folder = settingsFolderOf(input, name);
    if (!folder || described.contains(*folder)) continue;
    std::error_code error;
    if (std::filesystem::exists(input / *folder / kName, error)) {
      run.notes.emplace_back("The folder has a genai_config.json already, which is kept.");
      described.insert(*folder);
      continue;
    }
    std::optional<std::string> text;
    try {
      text = genAiConfigOf(output / name, (input / name).lexically_relative(input / *folder), input / *folder);
    } catch (const Error& fault) {
      run.warnings.push_back("no genai_config.json is written for " + quote(name.string()) + ": " + fault.what());
    }
    if (!text) continue;
    publishText(output / *folder / kName, *text);
    run.notes.emplace_back("Wrote genai_config.json, so that onnxruntime-genai loads the folder.");
    described.insert(*folder);
  }
}

}  // namespace onnxslim
