#pragma once

#include <optional>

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

/// What can be told of a model even if its data is missing or damaged.
struct ModelOutline {
  /// Its tensors hold no data, and are no stubs.
  Skeleton skeleton;
  /// Those that exist.
  PathSet dataEntries;
};

/// Nothing unless the file is a model that can be read. Its name need not say so.
std::optional<ModelOutline> readOutline(const std::filesystem::path& path);

}  // namespace onnxslim
