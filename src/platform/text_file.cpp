#include "platform/text_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "platform/paths.hpp"
#include "platform/pending_file.hpp"
#include "platform/signals.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

/// A file may be writable in a folder that is not, or be mounted by itself, as into a container.
bool takesNoRename(const fs::path& file) {
  struct statx status{};
  return ::statx(AT_FDCWD, file.c_str(), 0, 0, &status) == 0 &&
         ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 || ::access(file.parent_path().c_str(), W_OK) != 0);
}

/// Reserves the space first, so that a full disk leaves the old text.
void overwrite(const fs::path& file, std::string_view text) {
  const std::string label = quote(file.native());
  const auto size = static_cast<off_t>(text.size());
  const FileDescriptor descriptor(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
  if (!descriptor || (size > 0 && ::fallocate(descriptor.get(), 0, 0, size) != 0 && errno != EOPNOTSUPP))
    throwErrno("cannot write " + label);
  const SignalPause pause;
  descriptor.writeAt(0, std::as_bytes(std::span(text)), label);
  if (::ftruncate(descriptor.get(), size) != 0) throwErrno("cannot write " + label);
}

}  // namespace

void requireWriteAccess(const fs::path& path) {
  std::error_code error;
  const fs::path decisive = fs::exists(path, error) ? path : fs::absolute(path, error).parent_path();
  if (::access(decisive.c_str(), W_OK) != 0) throwErrno("cannot write " + quote(path.native()));
}

void replaceTextFile(const fs::path& path, std::string_view text) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (leadsToDescriptor(path) || (exists && !fs::is_regular_file(path, error))) return appendToTextFile(path, text);
  if (takesNoRename(targetOf(path))) return overwrite(path, text);
  PendingFile file(fs::is_symlink(path, error) ? targetOf(path) : path, text.size());
  file.write(0, std::as_bytes(std::span(text)));
  if (exists) file.sync();
  file.publish();
}

void appendToTextFile(const fs::path& path, std::string_view text) {
  std::error_code noFile;
  const uintmax_t oldSize = fs::file_size(path, noFile);
  std::ofstream file(path, std::ios::binary | std::ios::app);
  file << text;
  file.close();
  if (file) return;
  const int cause = errno;
  if (!noFile) fs::resize_file(path, oldSize, noFile);
  errno = cause;
  throwErrno("cannot write " + quote(path.native()));
}

}  // namespace onnxslim
