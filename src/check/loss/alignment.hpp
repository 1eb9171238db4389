#pragma once

#include <optional>

#include "tensor/tensor.hpp"

// Pairs up the numbers of two results whose rows may be in another order, or of another count.
namespace onnxslim {

/// For each row of `expected`, the nearest row of `actual`. Nothing unless both have several rows of one length, and
/// few enough to compare each with each.
std::optional<Tensor> nearestRows(const Tensor& expected, const Tensor& actual);

/// A fixed count of its numbers, evenly spaced from the lowest to the highest. NaN counts as the highest.
/// The tensor must not be empty.
Tensor quantilesOf(const Tensor& tensor);

}  // namespace onnxslim
