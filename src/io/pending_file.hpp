#pragma once

#include <array>
#include <csignal>
#include <filesystem>
#include <string>

#include "ir/file.hpp"

namespace onnxslim {

/// A file name that is deleted at the end of its scope, or by `removeTemporaryFiles`, unless it is released.
class TemporaryName {
 public:
  /// A hidden name in `folder`, made of `hint`, the process id and a counter.
  TemporaryName(const std::filesystem::path& folder, const std::string& hint);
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
  bool linkAs(const TemporaryName& name);
  /// Copies it to the hidden name, which works everywhere.
  void copyAs(const TemporaryName& name) const;
  /// Replaces whatever is at the destination in one step.
  void publish();

 private:
  std::filesystem::path destination_;
  std::string label_;
  uint64_t size_;
  TemporaryName name_;
  bool isNamed_ = false;
  FileDescriptor descriptor_;
};

/// Ctrl-C and its kin.
constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/// Holds back those signals while several files change together.
class SignalPause {
 public:
  SignalPause();
  SignalPause(const SignalPause&) = delete;
  SignalPause& operator=(const SignalPause&) = delete;
  ~SignalPause();

 private:
  sigset_t previous_{};
};

/// Makes the renames in a folder durable, where its file system can.
void syncFolder(const std::filesystem::path& folder);

}  // namespace onnxslim
