#include "samples/zip.hpp"

#include <zip.h>

#include <memory>
#include <string>

#include "onnxslim/error.hpp"
#include "support/bytes.hpp"

namespace onnxslim {
namespace {

using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

void requireIntactArchive(bool isIntact) {
  if (!isIntact) throw Error("it is damaged, or not an .npz archive");
}

ZipArchive openArchive(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  requireIntactArchive(source != nullptr);
  ZipArchive zip(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!zip) zip_source_free(source);  // else the archive owns it
  requireIntactArchive(zip && !bytes.empty());
  return zip;
}

/// Reads in chunks, so that a size which a damaged archive only claims takes no memory.
std::string unpackEntry(zip_t& zip, zip_uint64_t index, zip_uint64_t size) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(&zip, index, 0), zip_fclose);
  requireIntactArchive(entry != nullptr);
  std::string content;
  std::string chunk(kChunkBytes, '\0');
  while (const zip_int64_t count = zip_fread(entry.get(), chunk.data(), chunk.size())) {
    requireIntactArchive(count > 0 && content.size() <= size);  // the last read verifies the checksum
    content.append(chunk, 0, static_cast<size_t>(count));
  }
  requireIntactArchive(content.size() == size);
  return content;
}

}  // namespace

void forEachZipEntry(std::string_view archive, const std::function<void(std::string_view, std::string_view)>& visit) {
  const ZipArchive zip = openArchive(archive);
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip.get(), 0));
  uint64_t packedBytes = 0;
  for (zip_uint64_t index = 0; index < count; ++index) {
    zip_stat_t entry{};
    requireIntactArchive(zip_stat_index(zip.get(), index, ZIP_FL_ENC_RAW, &entry) == 0);
    // Entries that overlap could unpack to any size.
    requireIntactArchive(entry.comp_size <= archive.size() - packedBytes);
    packedBytes += entry.comp_size;
    visit(entry.name, unpackEntry(*zip, index, entry.size));
  }
}

}  // namespace onnxslim
