#pragma once

#include <functional>

#include "io/reader.hpp"

namespace onnxslim {

struct WriteOptions {
  bool forceExternalData = false;
  std::function<void(uint64_t doneBytes, uint64_t totalBytes)> onProgress;
};

struct WriteResult {
  /// On disk, data files included.
  uint64_t bytes = 0;
  /// Data files of a replaced input that nothing refers to any more.
  std::vector<std::string> orphans;
};

/// Throws now what `writeModel` would throw about the path, before any work is done.
void requireWritable(const std::filesystem::path& output, const ModelFiles& input);

/// Streams the model to `output`, which at every moment holds either what it held before or the whole result.
WriteResult writeModel(const Skeleton& skeleton, const ModelFiles& input, const std::filesystem::path& output,
                       const WriteOptions& options);

}  // namespace onnxslim
