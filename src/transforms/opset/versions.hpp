#pragma once

#include "transforms/opset/conversion.hpp"

namespace onnxslim {

/// Takes the draft, change by change, to the version that the conversion's target has, which may be older or newer.
/// Its helpers keep their own versions. Throws Unconvertible.
void adaptToTarget(Conversion& conversion);

}  // namespace onnxslim
