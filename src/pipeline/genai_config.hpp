#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace onnxslim {

/// The text of genai_config.json for a decoder. The sizes and names are read off its graph, and the special tokens and
/// the context length come from config.json and generation_config.json in `sourceFolder`. Nothing if the model is no
/// decoder. Throws Error if one of those files is unreadable, or if onnxruntime-genai could not feed the model.
std::optional<std::string> genAiConfigOf(const std::filesystem::path& model, const std::filesystem::path& sourceFolder);

}  // namespace onnxslim
