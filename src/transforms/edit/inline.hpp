#pragma once

#include "transforms/transform.hpp"

namespace onnxslim {

/// Replaces each call of a local function with a copy of its body. The new nodes have no facts.
Transform inlineFunctions();

/// The same, but a model that calls none stays as it is.
void inlineCalledFunctions(Model& model);

}  // namespace onnxslim
