#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace onnxslim {

using Bytes = std::vector<std::byte>;

/// Small enough for the processor's cache, and a multiple of every element size.
constexpr size_t kChunkBytes = size_t{256} << 10U;

}  // namespace onnxslim
