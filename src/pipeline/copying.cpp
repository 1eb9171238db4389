#include "pipeline/copying.hpp"

#include <algorithm>

#include "onnxslim/error.hpp"
#include "platform/paths.hpp"
#include "platform/pending_file.hpp"
#include "support/text.hpp"
#include "tensor/file_range.hpp"

namespace onnxslim {

namespace fs = std::filesystem;

void copyFile(const fs::path& from, const fs::path& to) {
  if (isSamePlace(to, from)) return;
  requireReplaceable(to);
  const auto source = std::make_shared<const InputFile>(from, quote(from.string()), true);
  PendingFile copy(to, source->size());
  FileRange(source, 0, source->size()).stream([&](uint64_t offset, std::span<const std::byte> piece) {
    copy.write(offset, piece);
  });
  copy.publish();
  std::error_code ignored;  // not every file system has permissions
  fs::permissions(to, fs::status(from, ignored).permissions() & fs::perms::all, ignored);
}

bool haveSameBytes(const fs::path& a, const fs::path& b) {
  try {
    const auto first = std::make_shared<const InputFile>(a, quote(a.string()), true);
    const InputFile second(b, quote(b.string()), true);
    if (first->size() != second.size()) return false;
    bool isSame = true;
    Bytes other;
    FileRange(first, 0, first->size()).stream([&](uint64_t offset, std::span<const std::byte> piece) {
      other.resize(piece.size());
      second.read(offset, other);
      isSame = isSame && std::ranges::equal(piece, other);
    });
    return isSame;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace onnxslim
