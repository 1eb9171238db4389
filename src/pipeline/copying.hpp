#pragma once

#include <filesystem>

namespace onnxslim {

/// Follows a symlink, and replaces the destination in one step.
void copyFile(const std::filesystem::path& from, const std::filesystem::path& to);

/// False if either cannot be read.
bool haveSameBytes(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace onnxslim
