#pragma once

#include <string_view>

#include "ir/graph.hpp"

namespace onnxslim {

/// Why the linked ONNX Runtime must not evaluate this node: it would end the process, or give another result than
/// newer releases and ONNX's reference do. Empty if it may. An operand that is not a constant may hold any value.
std::string_view whyDisputed(const Node& node);

}  // namespace onnxslim
