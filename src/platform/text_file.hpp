#pragma once

#include <filesystem>
#include <string_view>

namespace onnxslim {

/// Throws Error unless this process may write the file, or its folder if there is no file yet.
void requireWriteAccess(const std::filesystem::path& path);

/// Replaces the file that `path` leads to, whole or not at all. A stream or a device is written to. Throws Error.
void replaceTextFile(const std::filesystem::path& path, std::string_view text);

/// Adds all of the text to a file, or none of it. Throws Error.
void appendToTextFile(const std::filesystem::path& path, std::string_view text);

}  // namespace onnxslim
