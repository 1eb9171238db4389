#include "transforms/quantize/parallel.hpp"

#include <algorithm>

namespace onnxslim::quantize {

void ParallelSource::stream(const ByteSink& sink) const {
  constexpr uint64_t kPieceBytes = uint64_t{4} << 20U;
  const uint64_t capacity = std::min(size(), std::max(unit_, kPieceBytes / unit_ * unit_));
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(capacity);
  for (uint64_t offset = 0; offset < size(); offset += capacity) {
    const std::span piece(buffer.get(), std::min(capacity, size() - offset));
    read(offset, piece);
    sink(offset, piece);
  }
}

}  // namespace onnxslim::quantize
