#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "platform/file.hpp"

namespace onnxslim {

/// A file name that is deleted at the end of its scope, or by `removeTemporaryFiles`, unless it is released.
class TemporaryName {
 public:
  /// A hidden name in `folder`, made of `hint`, the process id and a counter.
  TemporaryName(const std::filesystem::path& folder, const std::string& hint);
  explicit TemporaryName(std::filesystem::path path);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  const std::filesystem::path& path() const { return path_; }
  void release();

 private:
  std::filesystem::path path_;
  int slot_ = -1;
  bool released_ = false;
};

/// Deletes every TemporaryName that exists now. Safe to call from a signal handler.
void removeTemporaryNames() noexcept;

/// A file that has no name while it is written, where the file system allows that, so not even a kill leaves it behind.
class PendingFile {
 public:
  /// It takes the permissions of a file at `destination`, and reserves `size` bytes.
  PendingFile(std::filesystem::path destination, uint64_t size);

  void write(uint64_t offset, std::span<const std::byte> bytes) const { descriptor_.writeAt(offset, bytes, label_); }
  void sync() const;
  /// Gives it a second, hidden name beside its destination. False if the file system has no hard links.
  bool linkAs(const TemporaryName& name) const { return linkTo(name.path()); }
  /// Copies it to the hidden name, which works everywhere.
  void copyAs(const TemporaryName& name, bool syncs) const;
  /// Replaces whatever is at the destination in one step, and closes the file.
  void publish();

 private:
  /// Takes the first hidden name at which `make` succeeds. False once it fails for another cause than a taken name.
  bool claimName(const std::function<bool(const std::filesystem::path&)>& make);
  bool linkTo(const std::filesystem::path& name) const;
  void copyInto(const FileDescriptor& copy, bool syncs) const;

  std::filesystem::path destination_;
  std::string label_;
  uint64_t size_;
  FileDescriptor descriptor_;
  std::optional<TemporaryName> name_;
};

/// Deletes the pending files of `destination` whose runs were killed.
void removeAbandonedFiles(const std::filesystem::path& destination);

/// Throws unless a rename may put a file at `path`: it is no folder, device or stream, nor a link to one.
void requireReplaceable(const std::filesystem::path& path);

/// Whether the path leads to a regular file that is not empty.
bool holdsBytes(const std::filesystem::path& path);

/// Throws the Error for a file that only --force replaces.
[[noreturn]] void refuseToReplace(const std::filesystem::path& path, const std::string& cause);

/// Makes the renames in a folder durable, where its file system can.
void syncFolder(const std::filesystem::path& folder);

}  // namespace onnxslim
