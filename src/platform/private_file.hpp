#pragma once

#include "platform/pending_file.hpp"

// Scratch files that only this user can read.
namespace onnxslim {

/// A new file for code that must open it by its path. Neither an error nor Ctrl-C leaves it behind, and on Unix no
/// kill does.
class PrivateFile {
 public:
  /// `hint` becomes a part of the name, and `label` names the file in messages. Unless `mustLieInFolder`, the path may
  /// lead to a file that has no name. Throws Error.
  PrivateFile(const std::filesystem::path& folder, const std::string& hint, std::string label, bool mustLieInFolder);

  const std::filesystem::path& path() const { return path_; }
  void write(uint64_t offset, std::span<const std::byte> bytes) const { descriptor_.writeAt(offset, bytes, label_); }
  /// Ends the writing. Until then, most other code on Windows cannot open the file.
  void finish();

 private:
  std::shared_ptr<void> remover_;
  std::optional<TemporaryName> name_;
  std::filesystem::path path_;
  std::string label_;
  FileDescriptor descriptor_;
};

/// A new file without a name, open for reading and writing. The descriptor is empty if none can be made.
FileDescriptor openNamelessFile(const std::filesystem::path& folder);

}  // namespace onnxslim
