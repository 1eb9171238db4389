#pragma once

#include "ir/graph.hpp"
#include "proto/skeleton.hpp"

// A look at a model that need not be one that can be imported.
namespace onnxslim {

/// Visits each node that is in the operator table. It has only its operator, its numeric attributes, and an input
/// without facts for each that it is given.
void forEachOutline(const Skeleton& model, const std::function<void(const Node&)>& visit);

int64_t irVersionOf(const Skeleton& model);

}  // namespace onnxslim
