#pragma once

#include "transforms/transform.hpp"

namespace onnxslim {

constexpr int kLowestOpset = 11;

/// Lowers the default domain to `opset`, and the IR version with it. Operators that the opset lacks are spelled out.
/// The model's facts must be up to date. Throws an Error that names the first node which the opset cannot express.
Transform lowerOpset(int opset);

/// Lowers the IR version as far as the opset, the types and the functions allow. A tool that needs an old opset refuses
/// a new IR version too.
Transform lowerIrVersion();

}  // namespace onnxslim
