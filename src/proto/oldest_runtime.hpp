#pragma once

#include "proto/skeleton.hpp"

namespace onnxslim {

/// The oldest ONNX Runtime that the model's IR version, opsets and fused operators allow, on the CPU.
std::optional<RuntimeNeed> oldestOnnxRuntime(const onnx::ModelProto& model);

}  // namespace onnxslim
