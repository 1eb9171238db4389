#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>

namespace onnxslim {

/// Throws an Error of the form "<what>: <the text of errno>".
[[noreturn]] void throwErrno(const std::string& what);

class FileDescriptor {
 public:
  explicit FileDescriptor(int number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  /// Both move all the bytes or throw; `label` names the file in the message.
  void readAt(uint64_t offset, std::span<std::byte> out, const std::string& label) const;
  void writeAt(uint64_t offset, std::span<const std::byte> bytes, const std::string& label) const;

 private:
  int number_;
};

/// A regular file that tensors are read from.
class InputFile {
 public:
  /// Without `keepOpen` each read opens the file again, so that a file a tensor cannot use up the descriptors.
  /// `label` names the file in messages.
  InputFile(std::filesystem::path path, std::string label, bool keepOpen);

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return stamp_.size; }
  void read(uint64_t offset, std::span<std::byte> out) const;
  /// Throws if the file was written to since it was opened: what was read from it cannot be trusted then.
  void requireUnchanged() const;
  /// Whether its path now leads to another file, or to none.
  bool isReplaced() const;

 private:
  struct Stamp {
    uint64_t inode = 0;
    uint64_t size = 0;
    int64_t seconds = 0;
    int64_t nanoseconds = 0;
    bool operator==(const Stamp&) const = default;
  };

  FileDescriptor open() const;
  Stamp stampOf(const FileDescriptor& descriptor) const;

  std::filesystem::path path_;
  std::string label_;
  FileDescriptor descriptor_;
  Stamp stamp_;
};

}  // namespace onnxslim
