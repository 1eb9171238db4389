#pragma once

#include <stdexcept>

#include "ir/walks.hpp"

namespace onnxslim::test {

/// The node of the main graph or its subgraphs whose first result has this name.
inline Node& nodeGiving(Model& model, std::string_view result) {
  for (Node* node : nodesBelow(*model.graph)) {
    if (node->output() != nullptr && node->output()->name == result) return *node;
  }
  throw std::out_of_range("no node gives " + std::string(result));
}

}  // namespace onnxslim::test
