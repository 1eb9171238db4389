#include "samples/zip.hpp"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "onnxslim/error.hpp"
#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

void requireIntactArchive(bool isIntact) {
  if (!isIntact) throw Error("it is damaged, or not an .npz archive");
}

/// Lets libzip read a ByteSource.
class ArchiveReader {
 public:
  explicit ArchiveReader(const ByteSource& bytes) : bytes_(bytes) {}

  ZipArchive open() {
    zip_source_t* source = zip_source_function_create(&answer, this, nullptr);
    requireIntactArchive(source != nullptr);
    ZipArchive zip(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
    if (!zip) zip_source_free(source);  // else the archive owns it
    requireIntactArchive(zip && bytes_.size() > 0);
    return zip;
  }

 private:
  static zip_int64_t answer(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    try {
      return static_cast<ArchiveReader*>(self)->perform(data, length, command);
    } catch (const Error&) {
      return -1;  // no exception may pass through C
    }
  }

  zip_int64_t perform(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ:
        length = std::min(length, bytes_.size() - offset_);
        bytes_.read(std::exchange(offset_, offset_ + length), {static_cast<std::byte*>(data), length});
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t offset = zip_source_seek_compute_offset(offset_, bytes_.size(), data, length, nullptr);
        if (offset >= 0) offset_ = static_cast<uint64_t>(offset);
        return std::min<zip_int64_t>(offset, 0);
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(offset_);
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = bytes_.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return 0;
      default:
        return command == ZIP_SOURCE_ERROR ? -1 : 0;
    }
  }

  const ByteSource& bytes_;
  uint64_t offset_ = 0;
};

SourcePtr unpackEntry(zip_t& zip, zip_uint64_t index, zip_uint64_t size) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(&zip, index, 0), zip_fclose);
  requireIntactArchive(entry != nullptr);
  Spill content(size);
  Bytes chunk(kChunkBytes);
  uint64_t done = 0;
  while (const zip_int64_t count = zip_fread(entry.get(), chunk.data(), chunk.size())) {
    requireIntactArchive(count > 0 && done + count <= size);  // the last read verifies the checksum
    content.write(std::exchange(done, done + count), std::span(chunk).first(count));
  }
  requireIntactArchive(done == size);
  return std::move(content).finish();
}

}  // namespace

void forEachZipEntry(const ByteSource& archive, const std::function<void(std::string_view, SourcePtr)>& visit) {
  constexpr uint64_t kHighestRatio = 1032;  // that deflating reaches
  ArchiveReader reader(archive);
  const ZipArchive zip = reader.open();
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip.get(), 0));
  uint64_t packedBytes = 0;
  for (zip_uint64_t index = 0; index < count; ++index) {
    zip_stat_t entry{};
    requireIntactArchive(zip_stat_index(zip.get(), index, ZIP_FL_ENC_RAW, &entry) == 0);
    // Entries that overlap could unpack to any size.
    requireIntactArchive(entry.comp_size <= archive.size() - packedBytes &&
                         entry.size / kHighestRatio <= entry.comp_size);
    packedBytes += entry.comp_size;
    visit(entry.name, unpackEntry(*zip, index, entry.size));
  }
}

}  // namespace onnxslim
