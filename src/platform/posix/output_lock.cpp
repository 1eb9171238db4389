#include "platform/output_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <random>
#include <thread>

#include "platform/paths.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

#ifdef __linux__
// The lock is on one byte of the folder, which the output's name picks. A folder takes only shared locks of that kind,
// so a run sets its own, and steps back if it then sees another. flock() would cover the whole folder, and would wait
// for ever under `flock FOLDER onnxslim-cpp`.
bool isHeldByAnother(const FileDescriptor& folder, const std::filesystem::path& output) {
  const auto byte = static_cast<off_t>(std::hash<std::string>()(lowerCase(output.filename())) >> 2U);
  struct flock range{};
  const auto request = [&](int command, short type) {
    range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return ::fcntl(folder.get(), command, &range) == 0;
  };
  if (!request(F_OFD_SETLK, F_RDLCK) || !request(F_OFD_GETLK, F_WRLCK) || range.l_type == F_UNLCK) return false;
  request(F_OFD_SETLK, F_UNLCK);
  return true;
}
#else
// Without locks on a part of a folder, all its outputs take turns.
bool isHeldByAnother(const FileDescriptor& folder, const std::filesystem::path& /*output*/) {
  return ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}
#endif

}  // namespace

OutputLock::OutputLock(const std::filesystem::path& output, const std::function<void()>& onWait)
    : held_(::open(realFolderOf(output).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  while (isHeldByAnother(held_, output)) {
    onWait();
    // At random, so that two runs do not step back together again.
    std::this_thread::sleep_for(std::chrono::microseconds(1000 + std::random_device()() % 9000));
  }
}

}  // namespace onnxslim
