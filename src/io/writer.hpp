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
  /// Replaces a data file that is neither the old model's nor an earlier result's.
  bool force = false;
  /// If the model would replace the input and take more bytes than this, nothing is written.
  std::optional<uint64_t> mostBytesInPlace;
};

struct WriteResult {
  /// On disk, data files included.
  uint64_t bytes = 0;
  /// Data files of a replaced input that no model reads any more.
  std::vector<std::string> orphans;
  bool isWritten = false;
};

struct ModelOutput {
  Skeleton skeleton;
  std::filesystem::path path;
  WriteOptions options;
};

/// Whether writing to `output` would replace the input model, or a link through which it was read.
bool replacesInput(const std::filesystem::path& output, const ModelFiles& input);

/// Throws now what `writeModel` would throw about the path, before any work is done.
void requireWritable(const std::filesystem::path& output, const ModelFiles& input);

/// Streams the model to `output`, which at every moment holds either what it held before or the whole result.
WriteResult writeModel(const Skeleton& skeleton, const ModelFiles& input, const std::filesystem::path& output,
                       const WriteOptions& options);

/// The same for several models, none of which is moved into place before all are on the disk. The last goes last.
std::vector<WriteResult> writeModels(const std::vector<ModelOutput>& outputs, const ModelFiles& input);

/// Whether `writeModel` gives the result a data file even if it would fit in one file.
bool wantsDataFile(const ModelFiles& input, const WriteOptions& options);

/// The files that `writeModel` would write to a new place.
FileLayout layOutModel(const Skeleton& skeleton, const std::string& dataName, bool withDataFile);

/// The bytes that `writeModel` would write under this name in an empty folder.
uint64_t measureModel(const Skeleton& skeleton, const ModelFiles& input, const std::filesystem::path& output,
                      const WriteOptions& options);

}  // namespace onnxslim
