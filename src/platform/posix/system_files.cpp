#include "platform/system_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "platform/paths.hpp"
#include "platform/pending_file.hpp"
#include "support/text.hpp"

namespace onnxslim::os {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kDefaultMode = 0666;

template <typename Call>
std::optional<size_t> retried(Call call) {
  ssize_t count = call();
  while (count < 0 && errno == EINTR) count = call();
  return count >= 0 ? std::optional(static_cast<size_t>(count)) : std::nullopt;
}

std::string procPath(const FileDescriptor& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

/// A lock on a pending file shows that its run is alive.
FileDescriptor openLocked(const fs::path& path, int flags) {
  FileDescriptor file(::open(path.c_str(), flags | O_RDWR | O_CLOEXEC, kDefaultMode));
  if (file) ::flock(file.get(), LOCK_EX);
  return file;
}

bool hasName(const FileDescriptor& file, const fs::path& name) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(file.get(), &opened) == 0 && ::lstat(name.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

bool isMountedAlone([[maybe_unused]] const fs::path& file) {
#ifdef __linux__
  constexpr uint64_t kMountRoot = 0x2000;  // STATX_ATTR_MOUNT_ROOT, which older headers lack
  struct statx status{};
  return ::statx(AT_FDCWD, file.c_str(), 0, 0, &status) == 0 && (status.stx_attributes & kMountRoot) != 0;
#else
  return false;
#endif
}

}  // namespace

void closeFile(FileDescriptor::Native file) { ::close(file); }

std::optional<size_t> readSome(const FileDescriptor& file, uint64_t offset, std::span<std::byte> out) {
  return retried([&] { return ::pread(file.get(), out.data(), out.size(), static_cast<off_t>(offset)); });
}

std::optional<size_t> writeSome(const FileDescriptor& file, uint64_t offset, std::span<const std::byte> bytes) {
  return retried([&] { return ::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
}

FileDescriptor openToRead(const fs::path& path) {
  return FileDescriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

FileDescriptor openToWrite(const fs::path& path) { return FileDescriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC)); }

std::optional<FileStamp> stampOf(const FileDescriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return std::nullopt;
#ifdef __APPLE__
  const timespec written = status.st_mtimespec;
#else
  const timespec written = status.st_mtim;
#endif
  return FileStamp{
      .identity = status.st_ino,
      .size = static_cast<uint64_t>(status.st_size),
      .written = static_cast<uint64_t>(written.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(written.tv_nsec),
      .isFolder = S_ISDIR(status.st_mode),
      .isRegular = S_ISREG(status.st_mode)};
}

FileDescriptor createClaimed(const fs::path& name) {
  FileDescriptor file = openLocked(name, O_CREAT | O_EXCL);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_nlink > 0 || hasName(file, name)) return file;
  errno = EEXIST;  // another run took it for abandoned before it was locked
  return FileDescriptor();
}

void removeIfAbandoned(const fs::path& name) {
  const FileDescriptor file(::open(name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 && hasName(file, name)) ::unlink(name.c_str());
}

FileDescriptor createUnnamed([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  FileDescriptor file = openLocked(folder, O_TMPFILE);
  if (file && ::access(procPath(file).c_str(), F_OK) == 0) return file;
#endif
  return FileDescriptor();
}

FileDescriptor createPrivate(const fs::path& name) {
  return FileDescriptor(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

FileDescriptor createScratch(const fs::path& folder) {
  std::string name = folder / "onnxslim-XXXXXX";
  FileDescriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (file) ::unlink(name.c_str());
  return file;
}

fs::path pathToOpen(const FileDescriptor& file) {
  std::error_code error;
  const fs::path process = fs::canonical("/proc/self", error);
  return file && !error ? process / "fd" / std::to_string(file.get()) : fs::path();
}

bool addName(const FileDescriptor& file, const fs::path& present, const fs::path& added) {
  const std::string source = present.empty() ? procPath(file) : present.string();
  return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, added.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void renameOver(const fs::path& from, const fs::path& to, const std::string& label) {
  if (::rename(from.c_str(), to.c_str()) != 0) throwErrno("cannot write " + label);
}

void removeName(const char* name) noexcept { ::unlink(name); }

void copyPermissions(const fs::path& model, const FileDescriptor& file) {
  struct stat status{};
  if (::lstat(model.c_str(), &status) == 0 && S_ISREG(status.st_mode)) ::fchmod(file.get(), status.st_mode & 0777U);
}

bool reserve(const FileDescriptor& file, uint64_t size) {
#ifdef __APPLE__
  fstore_t space{.fst_flags = F_ALLOCATEALL, .fst_posmode = F_PEOFPOSMODE, .fst_length = static_cast<off_t>(size)};
  const bool isReserved = size == 0 || ::fcntl(file.get(), F_PREALLOCATE, &space) == 0;
#else
  const bool isReserved = size == 0 || ::fallocate(file.get(), 0, 0, static_cast<off_t>(size)) == 0;
#endif
  return isReserved || (errno != ENOSPC && errno != EDQUOT);
}

bool resize(const FileDescriptor& file, uint64_t size) {
  return ::ftruncate(file.get(), static_cast<off_t>(size)) == 0;
}

bool syncFile(const FileDescriptor& file) { return ::fsync(file.get()) == 0 || errno == EINVAL; }

// They report a failed write only when a descriptor is closed.
bool confirmWrites(const FileDescriptor& file) { return ::close(::dup(file.get())) == 0; }

#ifdef __APPLE__
fs::path asStored(const fs::path& entry) {
  std::error_code error;
  const fs::path real = fs::is_symlink(entry, error) ? entry : fs::canonical(entry, error);  // it corrects the spelling
  return error ? entry : real;
}
#else
// Linux has no call for this. The folder is listed only if it answers to a second spelling, as exFAT does.
fs::path asStored(const fs::path& entry) {
  const std::string name = entry.filename();
  const std::string lower = lowerCase(name);
  std::string second = lower;
  const auto letter = std::ranges::find_if(second, [](char each) { return each >= 'a' && each <= 'z'; });
  if (letter == second.end()) return entry;
  if (second == name) *letter = static_cast<char>(*letter - 'a' + 'A');
  if (!entryExists(entry.parent_path() / second)) return entry;
  fs::path stored = entry;
  std::error_code error;
  for (fs::directory_iterator other(entry.parent_path(), error); !error && other != fs::end(other);
       other.increment(error)) {
    if (other->path() == entry) return entry;
    if (lowerCase(other->path().filename()) == lower) stored = other->path();
  }
  return stored;
}
#endif

bool mayWrite(const fs::path& path) { return ::access(path.c_str(), W_OK) == 0; }

bool takesNoRename(const fs::path& file) {
  return entryExists(file) && (isMountedAlone(file) || !mayWrite(file.parent_path()));
}

uint64_t processId() { return static_cast<uint64_t>(::getpid()); }

}  // namespace onnxslim::os

namespace onnxslim {

void syncFolder(const std::filesystem::path& folder) {
  if (const FileDescriptor opened = os::openToRead(folder)) os::syncFile(opened);
}

bool leadsToDescriptor(const std::filesystem::path& path) {
  return std::ranges::any_of(linkChain(path), [](const std::filesystem::path& entry) {
    return entry.parent_path() == "/dev/fd" || (liesUnder(entry, "/proc") && entry.parent_path().filename() == "fd");
  });
}

}  // namespace onnxslim
