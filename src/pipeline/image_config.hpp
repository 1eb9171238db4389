#pragma once

#include "onnxslim/onnxslim.hpp"

namespace onnxslim {

/// Fills in what the format leaves open from a preprocessor_config.json beside the model. Throws an Error that names
/// that file.
ImageFormat withImageConfig(ImageFormat format, const std::filesystem::path& model);

/// The same for the options, if there are pictures among their samples.
CheckOptions withImageConfig(CheckOptions options, const std::filesystem::path& model);

/// Says how the pictures among the samples are prepared, and how many other files their folders hold.
std::vector<std::string> notesOnSamples(const CheckOptions& options);

}  // namespace onnxslim
