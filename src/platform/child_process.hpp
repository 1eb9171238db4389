#pragma once

#include <chrono>
#include <optional>

#include "platform/file.hpp"

// The running program, started once more to do work that may crash.
namespace onnxslim {

/// One end of the connection between a process and its child.
class Channel {
 public:
  Channel() = default;
  explicit Channel(FileDescriptor end);

  /// Each waits for at most `wait` and gives the number of bytes that it moved, or nothing if the other end is gone.
  std::optional<size_t> send(std::span<const std::byte> bytes, std::chrono::milliseconds wait) const;
  std::optional<size_t> receive(std::span<std::byte> bytes, std::chrono::milliseconds wait) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The child prints nothing. It ends with this object and with this process, and on Linux with the thread that made it.
class ChildProcess {
 public:
  /// The child must call `channelToParent` before its `main`. Throws Error.
  ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  const Channel& channel() const { return channel_; }
  /// The memory that the child holds now, without the files that it has mapped.
  uint64_t memoryBytes() const;
  /// Ends the child if it still runs, and says how it ended, as in "Segmentation fault".
  std::string finish();

 private:
  Channel channel_;
  /// Its id, or on Windows its handle.
  FileDescriptor::Native process_ = -1;
};

/// Nothing unless a ChildProcess started this process.
std::optional<Channel> channelToParent();

/// Whether the address lies in the program's own file. A child loads no library that its parent has loaded by hand.
bool liesInProgram(const void* address);

}  // namespace onnxslim
