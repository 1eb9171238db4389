#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// Whether the value may hold a model's input as it was measured, such as an air pressure of 1013 ± 1, because no
/// product or norm lies in between. A kernel that takes the variance as `mean(x²) - mean(x)²` loses all its digits on
/// such data. ONNX Runtime's layer norms do so up to version 1.26, and so does the standard's GroupNormalization.
bool mayBeRawData(const Value& value);

constexpr std::string_view kRawDataLosesDigits =
    "it may read raw data with a large mean, on which the fused operator loses its digits";

}  // namespace onnxslim
