#pragma once

#include <filesystem>
#include <string>

#include "io/wire.hpp"

// The encodings of a model that onnx.load tells apart by the file's name.
namespace onnxslim {

enum class Format : uint8_t { Binary, TextProto, OnnxText };

Format formatOf(const std::filesystem::path& path);

/// Why no model can be written under this name, or empty if one can.
std::string whyNoModelName(const std::filesystem::path& path);

/// The binary encoding of a model in a text format. Throws Malformed.
std::string parseModelText(std::string_view text, Format format);

/// An encoded model in the format that the name `output` stands for. Throws Error if that format would lose a part.
Rope inFormatOf(const std::filesystem::path& output, Rope model);

}  // namespace onnxslim
