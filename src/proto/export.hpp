#pragma once

#include "ir/model.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

/// With `withShapes`, each value's inferred type and shape is written as value_info.
Skeleton exportModel(Model& model, bool withShapes);

/// An encoded model that runs this one node. Its inputs and outputs are named by `portName`; the constants that its
/// subgraphs read are stored in it.
std::string encodeAlone(Model& model, Node& node);

inline std::string portName(std::string_view side, size_t index) {
  return "node " + std::string(side) + std::to_string(index);
}

/// Whether `encodeAlone` stores an input of this type in the model, because the runtime cannot be handed one. Version
/// 1.24 takes a tensor of either 2-bit type for one of another type.
inline bool isStoredWhenAlone(DataType type) { return type == DataType::String || bitsOf(type) == 2; }

}  // namespace onnxslim
