#pragma once

#include "transforms/transform.hpp"

namespace onnxslim {

/// Replaces each call of a local function with a copy of its body.
Transform inlineFunctions();

/// It has no facts.
std::unique_ptr<Model> inlinedCopyOf(Model& model);

}  // namespace onnxslim
