#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// Whether the value is computed from constants and fixed shapes alone, so that a runtime can work it out while it
/// loads the model. False if that takes more than a few dozen nodes.
bool isFoldable(const Value& value);

}  // namespace onnxslim
