#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// What the name of a file says about a model. Nothing here looks at the disk.
namespace onnxslim {

/// The encodings that onnx.load tells apart by the file's name.
enum class Format : uint8_t { Binary, TextProto, OnnxText };

Format formatOf(const std::filesystem::path& path);

/// Why no model can be written under this name, or empty if one can.
std::string whyNoModelName(const std::filesystem::path& path);

/// Whether the search of a folder takes this file for a model.
bool isModelInFolder(const std::filesystem::path& path);

/// The names that the writer gives a new data file.
std::vector<std::filesystem::path> usualDataNames(const std::filesystem::path& model);

/// Whether the name ends in .onnx, or in the extension of a text format.
bool hasModelExtension(const std::filesystem::path& path);

}  // namespace onnxslim
