#pragma once

#include <filesystem>

#include "onnxslim/report.hpp"

namespace onnxslim {

/// Where a model's genai_config.json belongs: beside the nearest config.json above it. Both are relative to `input`.
std::optional<std::filesystem::path> genAiConfigNameFor(const std::filesystem::path& input,
                                                        const std::filesystem::path& model);

/// Whether this program made the file. The user may have changed its settings since.
bool isGeneratedGenAiConfig(const std::filesystem::path& path);

/// After a run on a folder, makes each generated genai_config.json describe the new result, or removes it. With
/// `makesNew`, each decoder that has none gets one. The sizes and names are read off the result's graph, and the
/// special tokens and the context length come from config.json and generation_config.json. One that the input has from
/// elsewhere is kept. Each run's report says what was done.
void updateGenAiConfigs(const std::filesystem::path& input, const std::filesystem::path& output, bool makesNew,
                        Outcome& outcome);

}  // namespace onnxslim
