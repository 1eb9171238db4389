#include "platform/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "onnxslim/error.hpp"

namespace onnxslim {

void throwErrno(const std::string& what) { throw Error(what + ": " + std::generic_category().message(errno)); }

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) ::close(number_);
}

void FileDescriptor::readAt(uint64_t offset, std::span<std::byte> out, const std::string& label) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(number_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throwErrno("cannot read " + label);
    if (count == 0) throw Error(label + " shrank while it was being read");
    offset += static_cast<size_t>(count);
    out = out.subspan(static_cast<size_t>(count));
  }
}

void FileDescriptor::writeAt(uint64_t offset, std::span<const std::byte> bytes, const std::string& label) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throwErrno("cannot write " + label);
    offset += static_cast<size_t>(count);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

InputFile::InputFile(std::filesystem::path path, std::string label, bool keepOpen)
    : path_(std::move(path)), label_(std::move(label)), descriptor_(open()), stamp_(stampOf(descriptor_)) {
  if (!keepOpen) descriptor_ = FileDescriptor();
}

FileDescriptor InputFile::open() const {
  FileDescriptor descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // a pipe must not block us
  if (!descriptor) throwErrno("cannot open " + label_);
  return descriptor;
}

InputFile::Stamp InputFile::stampOf(const FileDescriptor& descriptor) const {
  struct stat status{};
  if (::fstat(descriptor.get(), &status) != 0) throwErrno("cannot read " + label_);
  if (S_ISDIR(status.st_mode)) throw Error(label_ + " is a folder");
  if (!S_ISREG(status.st_mode)) throw Error(label_ + " is not a regular file");
  return {status.st_ino, static_cast<uint64_t>(status.st_size), status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void InputFile::read(uint64_t offset, std::span<std::byte> out) const {
  if (descriptor_) return descriptor_.readAt(offset, out, label_);
  open().readAt(offset, out, label_);
}

bool InputFile::isReplaced() const {
  struct stat status{};
  return ::stat(path_.c_str(), &status) != 0 || status.st_ino != stamp_.inode;
}

void InputFile::requireUnchanged() const {
  if ((descriptor_ ? stampOf(descriptor_) : stampOf(open())) != stamp_) {
    throw Error(label_ + " changed while it was being read");
  }
}

}  // namespace onnxslim
