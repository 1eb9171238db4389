#pragma once

#include <map>
#include <vector>

#include "io/reader.hpp"

namespace onnxslim {

/// Which models read which data files. Several may read one, and writing one of them must not break the others.
class DataReaders {
 public:
  void add(const std::filesystem::path& model, const PathSet& dataEntries);
  /// Adds the models that lie in the folder itself, whatever their names are, but for those that are about to be
  /// replaced, and links to them.
  void addFolder(const std::filesystem::path& folder, const PathSet& replacedEntries);

  bool isRead(const std::filesystem::path& entry) const { return byEntry_.contains(entry); }
  /// Empty if no model but `except` reads it.
  std::filesystem::path readerOf(const std::filesystem::path& entry, const std::filesystem::path& except = {}) const;
  /// The files that several models read, and how many do.
  std::map<std::filesystem::path, size_t> sharedFiles() const;

 private:
  std::map<std::filesystem::path, std::vector<std::filesystem::path>> byEntry_;
};

/// The other models in the output's folder, and in its subfolders where the input has data.
DataReaders neighborsOf(const std::filesystem::path& output, const ModelFiles& input);

}  // namespace onnxslim
