#pragma once

#include <span>

#include "onnxslim/report.hpp"

// The folder that Transformers.js loads. The names of files and ports here are those that it looks for.
namespace onnxslim {

/// Where a model of the input folder goes in the output folder.
std::filesystem::path placeForWeb(const std::filesystem::path& name);

/// Whether it is a half of a merged decoder among the models.
bool isUnmergedDecoder(const std::filesystem::path& name, std::span<const std::filesystem::path> models);

/// By its name or its operators.
bool isVariantAlready(const std::filesystem::path& name, const std::optional<ModelSummary>& summary);

/// Makes the config.json of the output folder true of the models in its `onnx` folder. What fails goes to the outcome.
void updateWebConfig(const std::filesystem::path& input, const std::filesystem::path& output, Outcome& outcome);

}  // namespace onnxslim
