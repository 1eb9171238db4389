#pragma once

#include <memory>

#include "tensor/byte_source.hpp"

namespace onnxslim {

class ScratchFile;

/// Computed bytes up to this size stay in memory.
constexpr uint64_t kLargestInMemory = uint64_t{32} << 10U;

/// Collects computed bytes of a known total size. Large ones go to a nameless scratch file, which keeps memory flat.
class Spill {
 public:
  explicit Spill(uint64_t size);

  void write(uint64_t offset, std::span<const std::byte> piece);
  SourcePtr finish() &&;

 private:
  uint64_t size_;
  Bytes bytes_;
  std::shared_ptr<ScratchFile> file_;
  uint64_t start_ = 0;
};

/// Evaluates `source` once and for all.
SourcePtr materialize(const ByteSource& source);

}  // namespace onnxslim
