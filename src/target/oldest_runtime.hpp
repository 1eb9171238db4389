#pragma once

#include "proto/skeleton.hpp"
#include "target/faults.hpp"

namespace onnxslim {

/// The oldest ONNX Runtime that the model's IR version, opsets and fused operators allow, on the CPU.
std::optional<RuntimeNeed> oldestOnnxRuntime(const Skeleton& model, const ModelSummary& summary);

/// The lowest IR version that every ONNX Runtime before this release refuses.
int64_t irVersionRefusedBefore(const Release& release);

}  // namespace onnxslim
