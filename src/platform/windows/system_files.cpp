#include "platform/system_files.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "onnxslim/error.hpp"
#include "platform/paths.hpp"
#include "platform/pending_file.hpp"
#include "platform/windows/handles.hpp"

namespace onnxslim::os {
namespace {

namespace fs = std::filesystem;

/// Others may read, write, rename and delete a file that is open here, as on other systems.
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

FileDescriptor openFile(const fs::path& path, DWORD access, DWORD sharing, DWORD disposition, DWORD flags) {
  return owned(::CreateFileW(path.c_str(), access, sharing, nullptr, disposition, flags, nullptr));
}

FileDescriptor createFile(const fs::path& name, DWORD flags) {
  FileDescriptor file = openFile(name, GENERIC_READ | GENERIC_WRITE, kShareAll, CREATE_NEW, flags);
  // A file that another run is deleting still holds its name, and denies all access.
  if (!file && errno == EACCES && entryExists(name)) errno = EEXIST;
  return file;
}

OVERLAPPED positionAt(uint64_t offset) {
  OVERLAPPED position{};
  position.Offset = static_cast<DWORD>(offset);
  position.OffsetHigh = static_cast<DWORD>(offset >> 32U);
  return position;
}

DWORD transferSize(size_t size) { return static_cast<DWORD>(std::min<size_t>(size, size_t{1} << 30U)); }

uint64_t joined(DWORD high, DWORD low) { return (uint64_t{high} << 32U) | low; }

bool isReadOnlyFile(const fs::path& path) {
  const DWORD attributes = ::GetFileAttributesW(path.c_str());
  return (attributes & (FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY)) == FILE_ATTRIBUTE_READONLY;
}

}  // namespace

void closeFile(FileDescriptor::Native file) {
  ::CloseHandle(reinterpret_cast<HANDLE>(file));  // NOLINT(performance-no-int-to-ptr)
}

std::optional<size_t> readSome(const FileDescriptor& file, uint64_t offset, std::span<std::byte> out) {
  OVERLAPPED position = positionAt(offset);
  DWORD count = 0;
  const BOOL result = ::ReadFile(handleOf(file), out.data(), transferSize(out.size()), &count, &position);
  if (result == FALSE && ::GetLastError() == ERROR_HANDLE_EOF) return 0;
  return succeeded(result) ? std::optional<size_t>(count) : std::nullopt;
}

std::optional<size_t> writeSome(const FileDescriptor& file, uint64_t offset, std::span<const std::byte> bytes) {
  OVERLAPPED position = positionAt(offset);
  DWORD count = 0;
  const BOOL result = ::WriteFile(handleOf(file), bytes.data(), transferSize(bytes.size()), &count, &position);
  return succeeded(result) ? std::optional<size_t>(count) : std::nullopt;
}

FileDescriptor openToRead(const fs::path& path) {
  return openFile(path, GENERIC_READ, kShareAll, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

FileDescriptor openToWrite(const fs::path& path) { return openFile(path, GENERIC_WRITE, kShareAll, OPEN_EXISTING, 0); }

std::optional<FileStamp> stampOf(const FileDescriptor& file) {
  if (::GetFileType(handleOf(file)) != FILE_TYPE_DISK) return FileStamp{};
  BY_HANDLE_FILE_INFORMATION status{};
  if (!succeeded(::GetFileInformationByHandle(handleOf(file), &status))) return std::nullopt;
  const bool isFolder = (status.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return FileStamp{.identity = joined(status.nFileIndexHigh, status.nFileIndexLow),
                   .size = joined(status.nFileSizeHigh, status.nFileSizeLow),
                   .written = joined(status.ftLastWriteTime.dwHighDateTime, status.ftLastWriteTime.dwLowDateTime),
                   .isFolder = isFolder,
                   .isRegular = !isFolder};
}

FileDescriptor createClaimed(const fs::path& name) { return createFile(name, FILE_ATTRIBUTE_NORMAL); }

// A file that anyone has open cannot be opened without sharing.
void removeIfAbandoned(const fs::path& name) {
  openFile(name, DELETE | GENERIC_READ, 0, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT);
}

FileDescriptor createUnnamed(const fs::path& /*folder*/) { return FileDescriptor(); }

// A file gets the rights of its folder, and the temporary folder is the user's own.
FileDescriptor createPrivate(const fs::path& name) { return createFile(name, FILE_ATTRIBUTE_TEMPORARY); }

FileDescriptor createScratch(const fs::path& folder) {
  static std::atomic<uint64_t> counter;
  for (;;) {
    const fs::path name = folder / ("onnxslim-" + std::to_string(processId()) + "-" + std::to_string(counter++));
    FileDescriptor file = createFile(name, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
    if (file || errno != EEXIST) return file;
  }
}

fs::path pathToOpen(const FileDescriptor& /*file*/) { return {}; }

std::shared_ptr<void> removeOnceKilled(const fs::path& /*name*/) { return nullptr; }

bool addName(const FileDescriptor& /*file*/, const fs::path& present, const fs::path& added) {
  return succeeded(::CreateHardLinkW(added.c_str(), present.c_str(), nullptr));
}

// A file that is open cannot be replaced. A virus scanner or another run holds one only for a moment, so it is worth
// waiting.
void renameOver(const fs::path& from, const fs::path& to, const std::string& label) {
  constexpr int kAttempts = 40;
  constexpr DWORD kPauseMilliseconds = 50;
  if (isReadOnlyFile(to)) throw Error("cannot write " + label + ": it is read-only");
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (succeeded(::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))) return;
    if (errno != EACCES) throwErrno("cannot write " + label);
    ::Sleep(kPauseMilliseconds);
  }
  throw Error("cannot write " + label + ": another program has it open, or it may not be replaced");
}

void removeName(const wchar_t* name) noexcept { ::DeleteFileW(name); }

// A new file gets the rights of its folder.
void copyPermissions(const fs::path& /*model*/, const FileDescriptor& /*file*/) {}

bool reserve(const FileDescriptor& file, uint64_t size) {
  const std::optional<FileStamp> stamp = stampOf(file);
  return (stamp && stamp->size >= size) || resize(file, size);  // a file's length is always backed by space
}

bool resize(const FileDescriptor& file, uint64_t size) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  return succeeded(::SetFileInformationByHandle(handleOf(file), FileEndOfFileInfo, &end, sizeof(end)));
}

bool syncFile(const FileDescriptor& file) { return succeeded(::FlushFileBuffers(handleOf(file))); }

// Only a file on another machine has this information.
bool confirmWrites(const FileDescriptor& file) {
  FILE_REMOTE_PROTOCOL_INFO remote{};
  const BOOL isRemote = ::GetFileInformationByHandleEx(handleOf(file), FileRemoteProtocolInfo, &remote, sizeof(remote));
  return isRemote == FALSE || syncFile(file);
}

fs::path asStored(const fs::path& entry) {
  WIN32_FIND_DATAW found{};
  HANDLE search = ::FindFirstFileW(entry.c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return entry;
  ::FindClose(search);
  return entry.parent_path() / std::data(found.cFileName);
}

bool mayWrite(const fs::path& path) {
  if (leadsToDescriptor(path)) return true;
  if (!succeeded(::GetFileAttributesW(path.c_str()) != INVALID_FILE_ATTRIBUTES ? TRUE : FALSE)) return false;
  errno = EACCES;
  return !isReadOnlyFile(path);
}

bool takesNoRename(const fs::path& /*file*/) { return false; }

uint64_t processId() { return ::GetCurrentProcessId(); }

}  // namespace onnxslim::os

namespace onnxslim {

// Each rename has been written through.
void syncFolder(const std::filesystem::path& /*folder*/) {}

// Windows gives a name such as NUL or CON a full path among the devices, where the pipes are too.
bool leadsToDescriptor(const std::filesystem::path& path) {
  std::array<wchar_t, MAX_PATH> full{};
  const DWORD length = ::GetFullPathNameW(path.c_str(), full.size(), full.data(), nullptr);
  return length < full.size() && std::wstring_view(full.data(), length).starts_with(LR"(\\.\)");
}

}  // namespace onnxslim
