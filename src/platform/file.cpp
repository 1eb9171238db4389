#include "platform/file.hpp"

#include <cerrno>
#include <system_error>

#include "onnxslim/error.hpp"
#include "platform/system_files.hpp"

namespace onnxslim {

void throwErrno(const std::string& what) { throw Error(what + ": " + std::generic_category().message(errno)); }

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) os::closeFile(number_);
}

void FileDescriptor::readAt(uint64_t offset, std::span<std::byte> out, const std::string& label) const {
  while (!out.empty()) {
    const std::optional<size_t> count = os::readSome(*this, offset, out);
    if (!count) throwErrno("cannot read " + label);
    if (count == 0) throw Error(label + " shrank while it was being read");
    offset += *count;
    out = out.subspan(*count);
  }
}

void FileDescriptor::writeAt(uint64_t offset, std::span<const std::byte> bytes, const std::string& label) const {
  while (!bytes.empty()) {
    const std::optional<size_t> count = os::writeSome(*this, offset, bytes);
    if (!count) throwErrno("cannot write " + label);
    offset += *count;
    bytes = bytes.subspan(*count);
  }
}

InputFile::InputFile(std::filesystem::path path, std::string label, bool keepOpen)
    : path_(std::move(path)), label_(std::move(label)), descriptor_(open()), stamp_(stampOf(descriptor_)) {
  if (!keepOpen) descriptor_ = FileDescriptor();
}

FileDescriptor InputFile::open() const {
  FileDescriptor descriptor = os::openToRead(path_);
  if (!descriptor) throwErrno("cannot open " + label_);
  return descriptor;
}

FileStamp InputFile::stampOf(const FileDescriptor& descriptor) const {
  const std::optional<FileStamp> stamp = os::stampOf(descriptor);
  if (!stamp) throwErrno("cannot read " + label_);
  if (stamp->isFolder) throw Error(label_ + " is a folder");
  if (!stamp->isRegular) throw Error(label_ + " is not a regular file");
  return *stamp;
}

void InputFile::requireStamp(const FileDescriptor& descriptor) const {
  if (stampOf(descriptor) != stamp_) throw Error(label_ + " changed while it was being read");
}

void InputFile::read(uint64_t offset, std::span<std::byte> out) const {
  if (descriptor_) return descriptor_.readAt(offset, out, label_);
  const FileDescriptor again = open();
  requireStamp(again);
  again.readAt(offset, out, label_);
}

bool InputFile::isReplaced() const {
  const FileDescriptor present = os::openToRead(path_);
  const std::optional<FileStamp> stamp = present ? os::stampOf(present) : std::nullopt;
  return !stamp || stamp->identity != stamp_.identity;
}

void InputFile::requireUnchanged() const { descriptor_ ? requireStamp(descriptor_) : requireStamp(open()); }

}  // namespace onnxslim
