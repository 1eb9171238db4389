#pragma once

#include <set>

#include "io/writer.hpp"

// Several models may read one data file. Slimming one of them in place must leave that file as it is.
namespace onnxslim {

/// Paths with no symlinks left.
using FileSet = std::set<std::filesystem::path>;

/// Whether both paths lead to one place. Two hard links to a file are two places.
bool replaces(const std::filesystem::path& output, const std::filesystem::path& input);

/// The data files of the other models in this model's folder, and in the folders of its data.
FileSet dataOfNeighbours(const std::filesystem::path& model, const ModelFiles& files);

/// As `writeModel`. But if that might replace one of `spared`, it writes no data file: the result goes on reading
/// its old ones, and holds the weights that are new.
WriteResult writeSparing(const FileSet& spared, const Skeleton& result, const ModelFiles& input,
                         const std::filesystem::path& output, const WriteOptions& options);

}  // namespace onnxslim
