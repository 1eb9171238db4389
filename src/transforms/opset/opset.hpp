#pragma once

#include "transforms/transform.hpp"

namespace onnxslim {

/// Raises the default domain to `opset`, in local functions too. The model's facts must be up to date, and need
/// inferring again afterwards. If a node cannot be converted, the result's obstacle names it.
Transform raiseOpset(int opset);

}  // namespace onnxslim
