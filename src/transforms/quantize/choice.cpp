#include "transforms/quantize/choice.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace onnxslim::quantize {

void Range::add(const Tensor& floats) {
  floats.source()->streamInOrder([&](uint64_t /*offset*/, std::span<const std::byte> piece) {
    Range seen = *this;
    for (size_t at = 0; at < piece.size(); at += sizeof(float)) {
      float number = 0;
      std::memcpy(&number, &piece[at], sizeof(float));
      if ((number < seen.lowest || number > seen.highest) && std::isfinite(number))
        seen = {std::min(seen.lowest, number), std::max(seen.highest, number)};
    }
    *this = seen;
  });
}

}  // namespace onnxslim::quantize
