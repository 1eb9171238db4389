#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Throws std::logic_error if use lists, scopes or ownership are inconsistent, or if a graph has a cycle.
void verify(Model& model);

}  // namespace onnxslim
