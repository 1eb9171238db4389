#include "pipeline/web_folder.hpp"

#include <algorithm>

#include "io/reader.hpp"
#include "pipeline/folder_listing.hpp"
#include "pipeline/json_settings.hpp"
#include "platform/pending_file.hpp"
#include "proto/outline.hpp"
#include "support/failure.hpp"
#include "support/model_names.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModelFolder = "onnx";

/// The library's name for the form that a file's name stands for.
std::string dtypeOf(const fs::path& model) {
  const std::string stem = model.stem().string();
  for (const std::string dtype : {"fp16", "int8", "uint8", "q4", "q4f16", "bnb4"}) {
    if (stem.ends_with("_" + dtype)) return dtype;
  }
  return stem.ends_with("_quantized") ? "q8" : "fp32";
}

bool takesHalfCaches(const ModelSummary& model) {
  return std::ranges::any_of(model.inputs, [](const PortSummary& input) {
    return input.name.starts_with("past_key_values") && input.type == "float16";
  });
}

void describeModels(const fs::path& configFile) {
  JsonSettings dataFiles = JsonSettings::object();
  JsonSettings halfCaches = JsonSettings::object();
  std::map<std::string, size_t> counts;
  std::error_code error;
  for (const fs::path& file : listEntries(configFile.parent_path() / kModelFolder, error)) {
    const std::optional<ModelOutline> model = isModelInFolder(file) ? readOutline(file) : std::nullopt;
    if (!model) continue;
    ++counts[dtypeOf(file)];
    if (!model->dataEntries.empty()) dataFiles[file.filename().string()] = true;
    if (takesHalfCaches(summarize(model->skeleton))) halfCaches[dtypeOf(file)] = "float16";
  }
  JsonSettings config = readSettings(configFile);
  JsonSettings& section = config["transformers.js_config"];
  if (!section.is_object()) section = JsonSettings::object();
  const auto settle = [&](const char* key, const JsonSettings& facts) {
    section.erase(key);
    if (!facts.empty()) section[key] = facts;
    if (!section.contains("device_config")) return;
    for (JsonSettings& overrides : section["device_config"]) {
      if (overrides.is_object()) overrides.erase(key);
    }
  };
  settle("use_external_data_format", dataFiles);
  settle("kv_cache_dtype", halfCaches);
  // Without a dtype, a browser asks for q8.
  const JsonSettings dtype = section.value("dtype", JsonSettings("q8"));
  if (dtype.is_string() && counts[dtype.get<std::string>()] == 0) section["dtype"] = "fp32";
  writeSettings(configFile, config);
}

}  // namespace

fs::path placeForWeb(const fs::path& name) {
  return name.parent_path().filename() == kModelFolder ? name : name.parent_path() / kModelFolder / name.filename();
}

bool isUnmergedDecoder(const fs::path& name, std::span<const fs::path> models) {
  const std::string file = name.filename().string();
  const bool isHalf = file.starts_with("decoder_with_past_model") ||
                      (file.starts_with("decoder_model") && !file.starts_with("decoder_model_merged"));
  return isHalf && std::ranges::count(models, name.parent_path() / "decoder_model_merged.onnx") > 0;
}

bool isVariantAlready(const fs::path& name, const std::optional<ModelSummary>& summary) {
  const auto isQuantized = [](const auto& entry) {
    const std::string& op = entry.first;
    return op.ends_with("Integer") || op.find("Quantize") != std::string::npos || op.starts_with("QLinear") ||
           op == "DequantizeLinear" || op == "MatMulNBits" || op == "MatMulBnb4";
  };
  return dtypeOf(name) != "fp32" || (summary && std::ranges::any_of(summary->ops, isQuantized));
}

void updateWebConfig(const fs::path& input, const fs::path& output, Outcome& outcome) {
  const fs::path path = output / "config.json";
  try {
    if (holdsBytes(path)) {
      describeModels(path);
    } else {
      outcome.warnings.push_back(quote((input / "config.json").string()) + " is missing, and Transformers.js needs it");
    }
  } catch (const std::exception& fault) {
    outcome.failures.push_back(failureOf(fault, "update", path));
  }
}

}  // namespace onnxslim
