#include "platform/pending_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "onnxslim/error.hpp"
#include "platform/hidden_names.hpp"
#include "platform/paths.hpp"
#include "platform/signals.hpp"
#include "support/bytes.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kDefaultMode = 0666;

/// Lock-free, because a signal handler reads it.
std::array<std::atomic<const char*>, 256>& liveNames() {
  static constinit std::array<std::atomic<const char*>, 256> names{};
  return names;
}

fs::path folderOf(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

std::string procPath(const FileDescriptor& descriptor) { return "/proc/self/fd/" + std::to_string(descriptor.get()); }

/// A lock on a pending file shows that its run is alive.
FileDescriptor openLocked(const fs::path& path, int flags) {
  FileDescriptor descriptor(::open(path.c_str(), flags | O_RDWR | O_CLOEXEC, kDefaultMode));
  if (descriptor) ::flock(descriptor.get(), LOCK_EX);
  return descriptor;
}

bool hasName(const FileDescriptor& descriptor, const fs::path& name) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(descriptor.get(), &opened) == 0 && ::lstat(name.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

/// Fails with EEXIST too if another run took the file for abandoned before it was locked.
FileDescriptor create(const fs::path& name) {
  FileDescriptor descriptor = openLocked(name, O_CREAT | O_EXCL);
  struct stat status{};
  if (!descriptor || ::fstat(descriptor.get(), &status) != 0 || status.st_nlink > 0 || hasName(descriptor, name))
    return descriptor;
  errno = EEXIST;
  return FileDescriptor();
}

fs::path unusedName(const fs::path& folder, const std::string& hint) {
  static std::atomic<uint64_t> counter;
  fs::path path;
  do {
    path = folder / ("." + hint + "-" + std::to_string(::getpid()) + "-" + std::to_string(counter++));
  } while (entryExists(path));
  return path;
}

}  // namespace

TemporaryName::TemporaryName(const fs::path& folder, const std::string& hint)
    : TemporaryName(unusedName(folder, hint)) {}

TemporaryName::TemporaryName(fs::path path) : path_(std::move(path)) {
  for (int slot = 0; slot < std::ssize(liveNames()) && slot_ < 0; ++slot) {
    const char* free = nullptr;
    if (liveNames().at(static_cast<size_t>(slot)).compare_exchange_strong(free, path_.c_str())) slot_ = slot;
  }
}

TemporaryName::~TemporaryName() {
  if (!released_) ::unlink(path_.c_str());
  release();
}

void TemporaryName::release() {
  released_ = true;
  if (slot_ >= 0) liveNames()[static_cast<size_t>(std::exchange(slot_, -1))] = nullptr;
}

void removeTemporaryNames() noexcept {
  for (const auto& entry : liveNames()) {
    if (const char* name = entry.load()) ::unlink(name);
  }
}

PendingFile::PendingFile(fs::path destination, uint64_t size)
    : destination_(std::move(destination)),
      label_(quote(destination_.native())),
      size_(size),
      descriptor_(openLocked(folderOf(destination_), O_TMPFILE)) {
  removeAbandonedFiles(destination_);
  if (!descriptor_ || ::access(procPath(descriptor_).c_str(), F_OK) != 0) {
    claimName([&](const fs::path& name) { return static_cast<bool>(descriptor_ = create(name)); });
  }
  if (!descriptor_) throwErrno("cannot write " + label_);
  struct stat existing{};
  if (::lstat(destination_.c_str(), &existing) == 0 && S_ISREG(existing.st_mode)) {
    ::fchmod(descriptor_.get(), existing.st_mode & 0777U);
  }
  // Reserving finds a full disk at once, and spares the file system a flush when this replaces a file.
  if (size > 0 && ::fallocate(descriptor_.get(), 0, 0, static_cast<off_t>(size)) != 0) {
    if (errno == ENOSPC || errno == EDQUOT || ::ftruncate(descriptor_.get(), static_cast<off_t>(size)) != 0) {
      throwErrno("cannot write " + label_);
    }
  }
}

void PendingFile::sync() const {
  if (::fsync(descriptor_.get()) != 0 && errno != EINVAL) throwErrno("cannot write " + label_);
}

bool PendingFile::claimName(const std::function<bool(const fs::path&)>& make) {
  const SignalPause pause;
  for (int number = 0;; ++number) {
    const fs::path name = pendingName(destination_, number);
    if (make(name)) {
      name_.emplace(name);
      return true;
    }
    if (errno != EEXIST) return false;
  }
}

bool PendingFile::linkTo(const fs::path& name) const {
  const std::string source = name_ ? name_->path().native() : procPath(descriptor_);
  return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void PendingFile::copyInto(const FileDescriptor& copy, bool syncs) const {
  if (!copy) throwErrno("cannot write " + label_);
  if (struct stat status{}; ::fstat(descriptor_.get(), &status) == 0) ::fchmod(copy.get(), status.st_mode & 0777U);
  Bytes buffer;
  for (uint64_t offset = 0; offset < size_; offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(kChunkBytes, size_ - offset));
    descriptor_.readAt(offset, buffer, label_);
    copy.writeAt(offset, buffer, label_);
  }
  if (syncs && ::fsync(copy.get()) != 0 && errno != EINVAL) throwErrno("cannot write " + label_);
}

void PendingFile::copyAs(const TemporaryName& name, bool syncs) const { copyInto(create(name.path()), syncs); }

void PendingFile::publish() {
  const SignalPause pause;  // once it is renamed, its hidden name may be another run's
  // Network file systems report a failed write only when a descriptor is closed.
  if (name_ && ::close(::dup(descriptor_.get())) != 0) throwErrno("cannot write " + label_);
  if (!name_ && !claimName([&](const fs::path& name) { return linkTo(name); })) {
    FileDescriptor copy;
    claimName([&](const fs::path& name) { return static_cast<bool>(copy = create(name)); });
    copyInto(copy, true);
    descriptor_ = std::move(copy);
  }
  if (::rename(name_->path().c_str(), destination_.c_str()) != 0) throwErrno("cannot write " + label_);
  name_->release();
}

void removeAbandonedFiles(const fs::path& destination) {
  for (int number = 0; number < kUsualHiddenNames; ++number) {
    const fs::path name = pendingName(destination, number);
    const FileDescriptor file(::open(name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 && hasName(file, name)) ::unlink(name.c_str());
  }
}

void requireReplaceable(const fs::path& path) {
  const std::string refusal = "cannot write " + quote(path.native()) + ": ";
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status) || !path.has_filename()) throw Error(refusal + "it is a folder");
  if (leadsToDescriptor(path)) throw Error(refusal + "it leads to a stream, not a regular file; give a file's name");
  if (fs::exists(status) && !fs::is_regular_file(status)) throw Error(refusal + "it is not a regular file");
}

void syncFolder(const fs::path& folder) {
  if (const FileDescriptor descriptor{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)})
    ::fsync(descriptor.get());
}

}  // namespace onnxslim
