#pragma once

#include "transforms/transform.hpp"

namespace onnxslim {

/// Looks at a slimmed model, and gives the transform that respells what the target would get wrong after a further
/// change to it, such as other types or a newer opset. Both leave the model with fresh facts.
using Safeguard = std::function<Transform(Model& before)>;

}  // namespace onnxslim
