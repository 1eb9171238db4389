#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace onnxslim {

struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  /// Red, green and blue of each pixel, row by row.
  std::vector<uint8_t> pixels;
};

/// By its name.
bool isPictureFile(const std::filesystem::path& file);

/// A PNG or JPEG file, turned upright as its EXIF data say. Transparency is dropped. Throws an Error that names the
/// file.
Picture readPicture(const std::filesystem::path& file);

/// Each new pixel is a weighted mean of those that it covers. The numbers go from 0 to 255, and are not rounded.
std::vector<float> resized(const Picture& picture, int64_t height, int64_t width);

}  // namespace onnxslim
