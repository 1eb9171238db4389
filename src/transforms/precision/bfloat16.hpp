#pragma once

#include "transforms/precision/precision.hpp"

namespace onnxslim {

/// Whether a port, a weight or an attribute brings bf16 into the model. The model need not be inferred.
bool usesBfloat16(Model& model);

/// The first step of a conversion to either fp16 or fp32: it turns bf16 into fp32, which holds every bf16 number.
/// It comes before the passes, because folds, fusions and the check need ONNX Runtime, which has few kernels for bf16.
/// A model without bf16 is left alone.
Transform widenBfloat16(precision::Exemptions exemptions, bool isChecked);

}  // namespace onnxslim
