#pragma once

#include "io/file_layout.hpp"
#include "io/pending_file.hpp"

namespace onnxslim {

/// Writes the rope's own bytes, and calls `copy(source, start)` to write each insert at its place in the file.
template <typename Copy>
void writeRope(const PendingFile& file, const Rope& rope, const Copy& copy) {
  const auto bytes = std::as_bytes(std::span(rope.bytes));
  size_t position = 0;
  uint64_t inserted = 0;
  for (const Rope::Insert& insert : rope.inserts) {
    file.write(position + inserted, bytes.subspan(position, insert.position - position));
    position = insert.position;
    copy(*insert.source, position + inserted);
    inserted += insert.source->size();
  }
  file.write(position + inserted, bytes.subspan(position));
}

}  // namespace onnxslim
