#include "io/pending_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "ir/text.hpp"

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

FileDescriptor create(const TemporaryName& name) {
  return FileDescriptor(::open(name.path().c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kDefaultMode));
}

}  // namespace

TemporaryName::TemporaryName(const fs::path& folder, const std::string& hint) {
  static std::atomic<uint64_t> counter;
  std::error_code error;
  do {
    path_ = folder / ("." + hint + "-" + std::to_string(::getpid()) + "-" + std::to_string(counter++));
  } while (fs::exists(fs::symlink_status(path_, error)));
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
      name_(folderOf(destination_), "onnxslim"),
      descriptor_(::open(folderOf(destination_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kDefaultMode)) {
  if (!descriptor_ || ::access(procPath(descriptor_).c_str(), F_OK) != 0) {
    descriptor_ = create(name_);
    isNamed_ = true;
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

bool PendingFile::linkAs(const TemporaryName& name) {
  const std::string source = isNamed_ ? name_.path().native() : procPath(descriptor_);
  return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.path().c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void PendingFile::copyAs(const TemporaryName& name) const {
  const FileDescriptor copy = create(name);
  if (!copy) throwErrno("cannot write " + label_);
  Bytes buffer;
  for (uint64_t offset = 0; offset < size_; offset += buffer.size()) {
    buffer.resize(std::min<uint64_t>(kChunkBytes, size_ - offset));
    descriptor_.readAt(offset, buffer, label_);
    copy.writeAt(offset, buffer, label_);
  }
  if (::fsync(copy.get()) != 0 && errno != EINVAL) throwErrno("cannot write " + label_);
}

void PendingFile::publish() {
  // Network file systems report a failed write only when a descriptor is closed.
  if (isNamed_ && ::close(::dup(descriptor_.get())) != 0) throwErrno("cannot write " + label_);
  if (!isNamed_ && !linkAs(name_)) copyAs(name_);
  if (::rename(name_.path().c_str(), destination_.c_str()) != 0) throwErrno("cannot write " + label_);
  name_.release();
}

SignalPause::SignalPause() {
  sigset_t paused;
  sigemptyset(&paused);
  for (const int signal : kEndingSignals) sigaddset(&paused, signal);
  pthread_sigmask(SIG_BLOCK, &paused, &previous_);
}

SignalPause::~SignalPause() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

void syncFolder(const fs::path& folder) {
  if (const FileDescriptor descriptor{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)})
    ::fsync(descriptor.get());
}

}  // namespace onnxslim
