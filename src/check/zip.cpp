#include "check/zip.hpp"

#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <string>

#include "onnxslim/error.hpp"

namespace onnxslim {
namespace {

[[noreturn]] void throwDamagedArchive() { throw Error("it is damaged, or not an .npz archive"); }

std::string_view part(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throwDamagedArchive();
  return bytes.substr(offset, size);
}

uint64_t field(std::string_view bytes, uint64_t offset, uint64_t width) {
  return littleEndian(part(bytes, offset, width));
}

/// An entry of the central directory.
struct Entry {
  std::string_view name;
  bool isDeflated = false;
  std::string_view checksum;
  uint64_t size = 0;
  uint64_t storedSize = 0;
  uint64_t offset = 0;
};

/// Numbers too large for their fields stand in the Zip64 extra field.
void widen(Entry& entry, std::string_view extras) {
  for (uint64_t at = 0; at + 4 <= extras.size(); at += 4 + field(extras, at + 2, 2)) {
    if (field(extras, at, 2) != 1) continue;
    uint64_t next = at + 4;
    for (uint64_t* number : {&entry.size, &entry.storedSize, &entry.offset}) {
      if (*number != UINT32_MAX) continue;
      *number = field(extras, next, 8);
      next += 8;
    }
  }
}

/// Moves `at` past the entry.
Entry readEntry(std::string_view archive, uint64_t& at) {
  constexpr uint64_t kDeflated = 8;
  const std::string_view fixed = part(archive, at, 46);
  const uint64_t method = field(fixed, 10, 2);
  if (!fixed.starts_with("PK\1\2") || (method != 0 && method != kDeflated)) throwDamagedArchive();
  Entry entry{.name = part(archive, at + fixed.size(), field(fixed, 28, 2)),
              .isDeflated = method == kDeflated,
              .checksum = part(fixed, 16, 4),
              .size = field(fixed, 24, 4),
              .storedSize = field(fixed, 20, 4),
              .offset = field(fixed, 42, 4)};
  const std::string_view extras = part(archive, at + fixed.size() + entry.name.size(), field(fixed, 30, 2));
  widen(entry, extras);
  at += fixed.size() + entry.name.size() + extras.size() + field(fixed, 32, 2);
  return entry;
}

/// Frames the entry as gzip, which protobuf can unpack and verify.
std::string inflate(std::string_view stored, const Entry& entry) {
  namespace io = google::protobuf::io;
  if (stored.size() > INT32_MAX / 2) throw Error("a compressed array is too large; save it uncompressed");
  std::string framed("\x1f\x8b\x08\0\0\0\0\0\0\0", 10);
  framed.append(stored).append(entry.checksum);
  for (unsigned shift = 0; shift < 32; shift += 8) framed += static_cast<char>(entry.size >> shift);
  io::ArrayInputStream source(framed.data(), static_cast<int>(framed.size()));
  io::GzipInputStream stream(&source, io::GzipInputStream::GZIP);
  std::string content;
  const void* piece = nullptr;
  for (int size = 0; content.size() <= entry.size && stream.Next(&piece, &size);) {
    content.append(static_cast<const char*>(piece), static_cast<size_t>(size));
  }
  if (content.size() != entry.size || stream.ZlibErrorMessage() != nullptr) throwDamagedArchive();
  return content;
}

}  // namespace

uint64_t littleEndian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) number |= uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  return number;
}

void forEachZipEntry(std::string_view archive, const std::function<void(std::string_view, std::string_view)>& visit) {
  const size_t end = archive.rfind("PK\5\6");
  if (end == std::string_view::npos) throwDamagedArchive();
  uint64_t at = field(archive, end + 16, 4);
  if (at == UINT32_MAX) throw Error("it is larger than 4 GB; give each array as an .npy file");
  uint64_t storedBytes = 0;
  for (uint64_t left = field(archive, end + 10, 2); left > 0; --left) {
    const Entry entry = readEntry(archive, at);
    const std::string_view local = part(archive, entry.offset, 30);
    const uint64_t start = entry.offset + local.size() + field(local, 26, 2) + field(local, 28, 2);
    const std::string_view stored = part(archive, start, entry.storedSize);
    storedBytes += stored.size();
    if (storedBytes > archive.size()) throwDamagedArchive();  // entries overlap
    if (entry.isDeflated) {
      visit(entry.name, inflate(stored, entry));
    } else {
      visit(entry.name, stored);
    }
  }
}

}  // namespace onnxslim
