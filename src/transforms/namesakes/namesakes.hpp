#pragma once

#include "transforms/transform.hpp"

// Input axes that share a name need not be equal, but fused attention and its masks are far leaner where they are.
// For a target that allows it, they are assumed equal before the rules run, and the result then refuses other inputs.
namespace onnxslim {

/// Enters in `Graph::equalAxes` the namesakes that meet on the way to one attention.
Transform assumeNamesakesEqual();

bool assumesSizes(Model& model);

/// Makes the model fail unless those axes are equal, where its own nodes do not see to that.
Transform checkAssumedSizes();

}  // namespace onnxslim
