#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>

// The JSON files that lie beside an exported model, such as config.json.
namespace onnxslim {

using JsonSettings = nlohmann::ordered_json;

/// Empty if there is no such file. It may hold Python's Infinity and NaN, which become the largest number and null.
/// Throws an Error that names the file.
JsonSettings readSettings(const std::filesystem::path& path);

/// Replaces the file in one step.
void writeSettings(const std::filesystem::path& path, const JsonSettings& settings);

}  // namespace onnxslim
