#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// Each layer has some widths, from the narrowest to the widest. Both functions widen a layer at a time, always where a
// byte removes the most loss, and give the index of each layer's width.
namespace onnxslim {

struct Width {
  uint64_t bytes = 0;
  double loss = 0;
};

std::vector<size_t> spendBytes(const std::vector<std::vector<Width>>& widths, uint64_t spareBytes);

/// Goes on until the losses add up to no more than `mostLoss`.
std::vector<size_t> removeLoss(const std::vector<std::vector<Width>>& widths, double mostLoss);

}  // namespace onnxslim
