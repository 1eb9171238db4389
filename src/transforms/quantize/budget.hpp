#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace onnxslim::quantize {

/// One way to store a weight.
struct Width {
  uint64_t bytes = 0;
  double loss = 0;
};

/// Each weight's widths go from the narrowest to the widest. Spends at most `spareBytes` on widening, always where a
/// byte removes the most loss, and gives the index of each weight's width.
std::vector<size_t> spendBytes(const std::vector<std::vector<Width>>& widths, uint64_t spareBytes);

}  // namespace onnxslim::quantize
