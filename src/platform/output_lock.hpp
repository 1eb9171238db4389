#pragma once

#include <functional>

#include "platform/file.hpp"

namespace onnxslim {

/// Lets one run at a time rename the files of an output. It needs no file of its own, and ends with its process.
/// Where the file system has no locks, it does nothing.
class OutputLock {
 public:
  /// Waits for its turn, and calls `onWait` every few milliseconds meanwhile.
  OutputLock(const std::filesystem::path& output, const std::function<void()>& onWait);

 private:
  FileDescriptor held_;
};

}  // namespace onnxslim
