#pragma once

#include "io/data_files.hpp"
#include "platform/paths.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

/// The files that a model was read from. Its tensors go on reading them.
struct ModelFiles {
  std::shared_ptr<const InputFile> model;
  std::vector<DataFile> data;

  uint64_t bytes() const;
  /// The data files, and the symlinks through which the model reads them.
  PathSet dataEntries() const;
};

struct LoadedModel {
  Skeleton skeleton;
  ModelFiles files;
};

/// Reads everything but the weights. Throws an Error that names the file and the cause.
LoadedModel readModel(const std::filesystem::path& path);

}  // namespace onnxslim
