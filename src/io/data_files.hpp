#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "platform/file.hpp"

namespace onnxslim {

/// A file of external tensor data.
struct DataFile {
  /// As the model spells it.
  std::string location;
  /// Its path has no symlinks left.
  std::shared_ptr<const InputFile> file;
};

/// Opens a model's data files, and refuses those outside its folder.
class DataFiles {
 public:
  explicit DataFiles(const std::filesystem::path& model);

  /// Throws Malformed if the location is not allowed or holds no file.
  std::shared_ptr<const InputFile> open(const std::string& location);
  const std::vector<DataFile>& opened() const { return opened_; }

 private:
  std::filesystem::path resolve(const std::string& location) const;

  std::filesystem::path folder_;
  /// Where the model really is, if its path is a symlink.
  std::filesystem::path targetFolder_;
  std::vector<DataFile> opened_;
  std::map<std::string, std::shared_ptr<const InputFile>> byLocation_;
  std::map<std::filesystem::path, std::shared_ptr<const InputFile>> byPath_;
};

/// Whether the file is a Git LFS pointer, which a clone leaves in place of the real content.
bool isLfsPointer(const InputFile& file);

}  // namespace onnxslim
