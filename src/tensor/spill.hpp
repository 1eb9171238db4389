#pragma once

#include <memory>

#include "tensor/tensor.hpp"

namespace onnxslim {

class ScratchRange;

/// Computed bytes up to this size stay in memory.
constexpr uint64_t kLargestInMemory = uint64_t{32} << 10U;

/// Collects computed bytes of a known total size. Large ones go to a nameless scratch file, which keeps memory flat.
class Spill {
 public:
  explicit Spill(uint64_t size);

  void write(uint64_t offset, std::span<const std::byte> piece);
  SourcePtr finish() &&;

 private:
  Bytes bytes_;
  std::shared_ptr<ScratchRange> range_;
};

/// Evaluates `source` once and for all.
SourcePtr materialize(const ByteSource& source);
/// The same tensor, with its bytes out of memory if they are many.
Tensor spilled(const Tensor& tensor);

}  // namespace onnxslim
