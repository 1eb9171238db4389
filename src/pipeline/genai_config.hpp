#pragma once

#include <filesystem>

#include "onnxslim/report.hpp"

namespace onnxslim {

/// After a run on a folder, writes genai_config.json beside each config.json that has a decoder in or below its folder.
/// The sizes and names are read off the result's graph. The special tokens and the context length come from config.json
/// and generation_config.json. A genai_config.json of the input is kept. Each run's report says what was done.
void writeGenAiConfigs(const std::filesystem::path& input, const std::filesystem::path& output, Outcome& outcome);

}  // namespace onnxslim
