#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// The number that every element of a value equals, also where its shape is computed.
std::optional<double> fillOf(const Value* value);

}  // namespace onnxslim
