#pragma once

#include "proto/skeleton.hpp"

namespace onnxslim {

/// A copy that rounds each fp16 value, which ONNX Runtime on the CPU does not do by itself.
Skeleton withHalfEmulated(const Skeleton& skeleton);

}  // namespace onnxslim
