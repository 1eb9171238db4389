#pragma once

#include <memory>

#include "ir/model.hpp"

namespace onnxslim {

/// The function by which the standard defines the node's operator, as a model whose graph has the node's attributes
/// filled in. Its inputs are the operator's, and its outputs those that the node has. Null if there is no such
/// function.
std::unique_ptr<Model> standardBodyOf(const Node& node);

}  // namespace onnxslim
