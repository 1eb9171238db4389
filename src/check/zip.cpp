#include "check/zip.hpp"

#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES  // macros such as `compress` and `inflate`
#include <miniz.h>

#include <memory>
#include <string>

#include "onnxslim/error.hpp"
#include "support/bytes.hpp"

namespace onnxslim {
namespace {

void requireIntactArchive(bool isIntact) {
  if (!isIntact) throw Error("it is damaged, or not an .npz archive");
}

/// Reads in chunks, so that a size which a damaged archive only claims takes no memory.
std::string unpackEntry(mz_zip_archive& zip, mz_uint index) {
  std::unique_ptr<mz_zip_reader_extract_iter_state, decltype(&mz_zip_reader_extract_iter_free)> entry(
      mz_zip_reader_extract_iter_new(&zip, index, 0), mz_zip_reader_extract_iter_free);
  requireIntactArchive(entry != nullptr);
  std::string content;
  std::string chunk(kChunkBytes, '\0');
  while (const size_t size = mz_zip_reader_extract_iter_read(entry.get(), chunk.data(), chunk.size()))
    content.append(chunk, 0, size);
  requireIntactArchive(mz_zip_reader_extract_iter_free(entry.release()) != 0);  // this verifies size and checksum
  return content;
}

}  // namespace

void forEachZipEntry(std::string_view archive, const std::function<void(std::string_view, std::string_view)>& visit) {
  mz_zip_archive zip{};
  requireIntactArchive(mz_zip_reader_init_mem(&zip, archive.data(), archive.size(), 0) != 0);
  const std::unique_ptr<mz_zip_archive, decltype(&mz_zip_reader_end)> closer(&zip, mz_zip_reader_end);
  uint64_t packedBytes = 0;
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&zip); ++index) {
    mz_zip_archive_file_stat entry{};
    requireIntactArchive(mz_zip_reader_file_stat(&zip, index, &entry) != 0);
    packedBytes += entry.m_comp_size;
    requireIntactArchive(packedBytes <= archive.size());  // entries that overlap could unpack to any size
    std::string name(mz_zip_reader_get_filename(&zip, index, nullptr, 0) - 1, '\0');  // `entry` cuts a long name short
    mz_zip_reader_get_filename(&zip, index, name.data(), static_cast<mz_uint>(name.size() + 1));
    visit(name, unpackEntry(zip, index));
  }
}

}  // namespace onnxslim
