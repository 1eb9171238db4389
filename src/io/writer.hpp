#pragma once

#include <functional>

#include "io/file_layout.hpp"
#include "io/reader.hpp"

namespace onnxslim {

struct WriteOptions {
  bool forceExternalData = false;
  std::function<void(uint64_t doneBytes, uint64_t totalBytes)> onProgress;
  /// Names another model that reads its data through this folder entry, or gives an empty path. Such an entry is
  /// never replaced: in place the result goes on reading its old data and holds the new weights itself, and any other
  /// write fails. It may be slow, since it is called only when an entry would be replaced or left unused.
  std::function<std::filesystem::path(const std::filesystem::path& entry)> otherReaderOf;
  /// That library loads one file, unless it is told of a data file, whose name must then end in "_data".
  bool isForTransformersJs = false;
};

struct WriteResult {
  /// On disk, data files included.
  uint64_t bytes = 0;
  /// Data files of a replaced input that no model reads any more.
  std::vector<std::string> orphans;
};

/// Throws now what `writeModel` would throw about the path, before any work is done.
void requireWritable(const std::filesystem::path& output, const ModelFiles& input);

/// Streams the model to `output`, which at every moment holds either what it held before or the whole result.
WriteResult writeModel(const Skeleton& skeleton, const ModelFiles& input, const std::filesystem::path& output,
                       const WriteOptions& options);

/// Whether `writeModel` gives the result a data file even if it would fit in one file.
bool wantsDataFile(const ModelFiles& input, const WriteOptions& options);

/// The files that `writeModel` would write to a new place.
FileLayout layOutModel(const Skeleton& skeleton, const std::string& dataName, bool withDataFile);

/// The bytes that `writeModel` would write under this name in an empty folder.
uint64_t measureModel(const Skeleton& skeleton, const ModelFiles& input, const std::filesystem::path& output,
                      const WriteOptions& options);

}  // namespace onnxslim
