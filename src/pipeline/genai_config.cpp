#include "pipeline/genai_config.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>

#include "infer/inference.hpp"
#include "io/reader.hpp"
#include "pipeline/json_settings.hpp"
#include "platform/pending_file.hpp"
#include "proto/import.hpp"
#include "samples/input_roles.hpp"
#include "support/text.hpp"
#include "transforms/decoder/cache_buffers.hpp"

namespace onnxslim {
namespace {

using Json = JsonSettings;

constexpr const char* kConfigName = "genai_config.json";
/// Marks a generated file. onnxruntime-genai refuses keys that it does not know, and only labels its log with this one.
constexpr const char* kLogId = "onnxslim-cpp";

/// Takes a number such as 2.0, or a list of them. Anything else gives an empty list.
std::vector<int> wholeNumbersIn(const Json& setting) {
  std::vector<int> numbers;
  for (const Json& item : setting.is_array() ? setting : Json::array({setting})) {
    const double number = item.is_number() ? item.get<double>() : -1;
    if (number >= 0 && number <= INT32_MAX && number == std::floor(number)) numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

/// The whole numbers of the first of these keys that has some, in the first of the settings that has one.
std::vector<int> settingAmong(const std::vector<Json>& sources, std::initializer_list<const char*> keys,
                              std::vector<int> fallback) {
  for (const Json& settings : sources) {
    for (const char* key : keys) {
      if (std::vector<int> found = wholeNumbersIn(settings.value(key, Json())); !found.empty()) return found;
    }
  }
  return fallback;
}

/// What generation_config.json says of how to pick tokens, as far as onnxruntime-genai has the same settings.
Json searchSettingsIn(const Json& generation) {
  Json search = Json::object();
  for (const char* key : {"do_sample", "early_stopping"}) {
    if (generation.value(key, Json()).is_boolean()) search[key] = generation[key];
  }
  for (const char* key : {"temperature", "top_p", "repetition_penalty", "length_penalty"}) {
    if (generation.value(key, Json()).is_number()) search[key] = generation[key];
  }
  for (const char* key : {"top_k", "num_beams", "min_length", "no_repeat_ngram_size"}) {
    if (const std::vector<int> found = wholeNumbersIn(generation.value(key, Json())); !found.empty())
      search[key] = found[0];
  }
  return search;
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
          {"session_options", {{"log_id", kLogId}, {"provider_options", Json::array()}}},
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
std::optional<Json> genAiConfigOf(const std::filesystem::path& model, const std::filesystem::path& name,
                                  const std::filesystem::path& sourceFolder) {
  constexpr int kUsualContext = 2048;
  Skeleton skeleton = readModel(model).skeleton;
  if (!whyOpaque(skeleton).empty()) return std::nullopt;
  const std::unique_ptr<Model> decoder = importModel(std::move(skeleton), false).model;
  completeFacts(*decoder);
  Graph& graph = *decoder->graph;
  const std::optional<DecoderPorts> ports = decoderPortsOf(graph);
  const auto isCache = [](const Value* input) { return roleOf(*input).growingAxis && input->fact.hasRank(4); };
  if (!ports && std::ranges::any_of(graph.inputs, isCache))
    throw Error("onnxruntime-genai feeds only tokens, a mask, positions and caches, and takes logits");
  if (!ports) return std::nullopt;
  const bool sharesBuffers = ports->mask && takesCacheBuffers(graph, *ports);

  const std::filesystem::path settings = sourceFolder / "config.json";
  std::vector<Json> sources{readSettings(sourceFolder / "generation_config.json"), readSettings(settings)};
  if (const Json text = sources.back().value("text_config", Json()); text.is_object()) sources.push_back(text);
  const int context =
      settingAmong(sources, {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length"}, {kUsualContext})
          .front();
  const std::vector<int> ends = settingAmong(sources, {"eos_token_id"}, {});
  if (ends.empty()) throw Error(quote(settings.string()) + " has no eos_token_id");
  Json search = searchSettingsIn(sources.front());
  search["max_length"] = context;
  search["past_present_share_buffer"] = sharesBuffers && search.value("num_beams", 1) == 1;
  return Json{{"model",
               {{"type", "decoder"},
                {"vocab_size", ports->vocabulary},
                {"context_length", context},
                {"bos_token_id", settingAmong(sources, {"bos_token_id"}, ends).front()},
                {"eos_token_id", ends.size() > 1 ? Json(ends) : Json(ends.front())},
                {"pad_token_id", settingAmong(sources, {"pad_token_id"}, ends).front()},
                {"decoder", describeDecoder(graph, *ports, name)}}},
              {"search", search}};
}

/// Null if the file is no JSON object, or has no such key.
Json decoderSettingIn(const std::filesystem::path& config, const std::string& key) {
  if (!holdsBytes(config)) return nullptr;
  const Json settings = Json::parse(std::ifstream(config, std::ios::binary), nullptr, false);
  const Json::json_pointer place("/model/decoder/" + key);
  return settings.is_object() && settings.contains(place) ? settings.at(place) : Json();
}

/// Takes over what the user may have set in an earlier file: how to search, and how to run the session.
Json withChoicesOf(Json earlier, Json config) {
  config["model"]["decoder"]["session_options"] = earlier["model"]["decoder"]["session_options"];
  Json& search = earlier["search"];
  if (!search.is_object()) return config;
  search.erase("past_present_share_buffer");
  if (search.value("max_length", Json()) >= config["search"]["max_length"]) search.erase("max_length");
  config["search"].update(search);
  return config;
}

/// Brings the files of one folder run up to date. All names are relative to the two folders.
class GenAiConfigs {
 public:
  GenAiConfigs(const std::filesystem::path& input, const std::filesystem::path& output, bool makesNew)
      : input_(input), output_(output), makesNew_(makesNew) {}

  void describe(Report& run, std::vector<Failure>& failures) {
    const std::optional<std::filesystem::path> name = genAiConfigNameFor(input_, run.after.name);
    if (!name || settled_.contains(*name)) return;
    const std::filesystem::path earlier = input_ / *name;
    const std::filesystem::path folder = earlier.parent_path();
    const std::filesystem::path model = (input_ / run.after.name).lexically_relative(folder);
    const bool hasEarlier = holdsBytes(earlier);
    if (hasEarlier && !isGeneratedGenAiConfig(earlier)) {
      if (makesNew_) run.notes.emplace_back("The folder has a genai_config.json already, which is kept.");
      settled_.insert(*name);
      return;
    }
    if (hasEarlier ? describesAnother(*name, model) : !makesNew_) return;
    std::optional<Json> config;
    try {
      config = genAiConfigOf(output_ / run.after.name, model, folder);
    } catch (const Error& fault) {
      failures.push_back({Failure::Kind::Input, input_ / run.after.name,
                          "cannot make a genai_config.json for " + quote(run.after.name) + ": " + fault.what()});
    }
    if (!config) return;
    writeSettings(output_ / *name, hasEarlier ? withChoicesOf(readSettings(earlier), *config) : *config);
    run.notes.emplace_back("Wrote genai_config.json, so that onnxruntime-genai loads the folder.");
    settled_.insert(*name);
  }

  /// Looks for a file above the result that is neither from this run nor from its input.
  void removeStale(Report& run) {
    for (std::filesystem::path folder = run.after.name; !folder.empty();) {
      folder = folder.parent_path();
      const std::filesystem::path name = folder / kConfigName;
      if (!settled_.insert(name).second || holdsBytes(input_ / name) || !holdsBytes(output_ / name)) continue;
      const std::string label = quote((output_ / name).string());
      if (!isGeneratedGenAiConfig(output_ / name)) {
        run.warnings.push_back(label + " is from elsewhere and stays, but may not fit the new model");
        continue;
      }
      std::error_code error;
      std::filesystem::remove(output_ / name, error);
      if (error) throw Error("cannot remove " + label + ", which describes an earlier result: " + error.message());
      run.notes.push_back("Removed " + label + ", which described an earlier result.");
    }
  }

 private:
  bool describesAnother(const std::filesystem::path& name, const std::filesystem::path& model) const {
    const Json described = decoderSettingIn(input_ / name, "filename");
    return described.is_string() && described != model.generic_string() &&
           holdsBytes(output_ / name.parent_path() / described.get<std::string>());
  }

  const std::filesystem::path& input_;
  const std::filesystem::path& output_;
  bool makesNew_;
  std::set<std::filesystem::path> settled_;
};

}  // namespace

std::optional<std::filesystem::path> genAiConfigNameFor(const std::filesystem::path& input,
                                                        const std::filesystem::path& model) {
  std::error_code error;
  for (std::filesystem::path folder = model; !folder.empty();) {
    folder = folder.parent_path();
    if (std::filesystem::is_regular_file(input / folder / "config.json", error)) return folder / kConfigName;
  }
  return std::nullopt;
}

bool isGeneratedGenAiConfig(const std::filesystem::path& path) {
  return path.filename() == kConfigName && decoderSettingIn(path, "session_options/log_id") == kLogId;
}

void updateGenAiConfigs(const std::filesystem::path& input, const std::filesystem::path& output, bool makesNew,
                        Outcome& outcome) {
  GenAiConfigs configs(input, output, makesNew);
  for (Report& run : outcome.runs) {
    if (!run.after.path.empty()) configs.describe(run, outcome.failures);
  }
  for (Report& run : outcome.runs) configs.removeStale(run);
}

}  // namespace onnxslim
