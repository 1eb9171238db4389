#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// Whether a standard Attention hides the keys that are far from their query, as it can from opset 25 on.
inline bool hasSlidingWindow(const Node& attention) {
  return attention.intAttribute("left_window_size", -1) >= 0 || attention.intAttribute("right_window_size", -1) >= 0;
}

}  // namespace onnxslim
