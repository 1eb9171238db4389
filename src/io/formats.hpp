#pragma once

#include <filesystem>
#include <string>

#include "io/wire.hpp"
#include "support/model_names.hpp"

// Reads and writes a model as text.
namespace onnxslim {

/// The binary encoding of a model in a text format. Throws Malformed.
std::string parseModelText(std::string_view text, Format format);

/// An encoded model in the format that the name `output` stands for. Throws Error if that format would lose a part.
Rope inFormatOf(const std::filesystem::path& output, Rope model);

}  // namespace onnxslim
