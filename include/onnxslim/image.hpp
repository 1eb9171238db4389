#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace onnxslim {

/// How a model's input is made of a picture. What is absent comes from a preprocessor_config.json beside the model.
struct ImageFormat {
  /// Of red, green and blue, for pixels from 0 to 1. Without them, the model takes those pixels as they are.
  std::optional<std::array<double, 3>> mean;
  std::optional<std::array<double, 3>> deviation;
  /// The model takes blue first.
  bool isBgr = false;
  /// The height and the width, for an input that leaves them open.
  std::optional<std::array<int64_t, 2>> size;
};

}  // namespace onnxslim
