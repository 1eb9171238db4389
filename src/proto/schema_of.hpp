#pragma once

#include <onnx/defs/schema.h>

#include "ir/graph.hpp"

namespace onnxslim {

/// Null if libonnx does not know the node's operator.
inline const onnx::OpSchema* schemaOf(const Node& node) {
  return onnx::OpSchemaRegistry::Schema(node.type, node.version, node.domain);
}

}  // namespace onnxslim
