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

/// Windows cannot replace a file while it is open, even in this process.
#ifdef _WIN32
constexpr bool kReplacesOpenFiles = false;
#else
constexpr bool kReplacesOpenFiles = true;
#endif

/// Owns a file descriptor, or on Windows a handle.
class FileDescriptor {
 public:
#ifdef _WIN32
  using Native = intptr_t;
#else
  using Native = int;
#endif

  explicit FileDescriptor(Native number = -1) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  Native get() const { return number_; }
  Native release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

  /// Both move all the bytes or throw; `label` names the file in the message.
  void readAt(uint64_t offset, std::span<std::byte> out, const std::string& label) const;
  void writeAt(uint64_t offset, std::span<const std::byte> bytes, const std::string& label) const;

 private:
  Native number_;
};

/// Differs once a file has been replaced or written to.
struct FileStamp {
  uint64_t identity = 0;
  uint64_t size = 0;
  uint64_t written = 0;
  bool isFolder = false;
  bool isRegular = false;
  bool operator==(const FileStamp&) const = default;
};

/// A regular file that tensors are read from.
class InputFile {
 public:
  /// Without `keepOpen` each read opens the file again, so that it can be replaced on Windows, and a file for each
  /// tensor cannot use up the descriptors. `label` names the file in messages.
  InputFile(std::filesystem::path path, std::string label, bool keepOpen);

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return stamp_.size; }
  void read(uint64_t offset, std::span<std::byte> out) const;
  /// Throws if the file was written to since it was opened: what was read from it cannot be trusted then.
  void requireUnchanged() const;
  /// Whether its path now leads to another file, or to none.
  bool isReplaced() const;

 private:
  FileDescriptor open() const;
  FileStamp stampOf(const FileDescriptor& descriptor) const;
  void requireStamp(const FileDescriptor& descriptor) const;

  std::filesystem::path path_;
  std::string label_;
  FileDescriptor descriptor_;
  FileStamp stamp_;
};

}  // namespace onnxslim
