#pragma once

#include "ir/model.hpp"
#include "proto/skeleton.hpp"

// ONNX's checker, with `full_check`, takes a declared dim of -1 for a number. Runtimes take it for a dynamic axis.
namespace onnxslim {

bool declaresNegativeDim(const Port& port);

/// Whether an input declares such a dim, and that checker's shape inference accepts the file all the same.
bool passesWithNegativeDim(const Skeleton& file);

/// Whether that checker's shape inference accepts the model as it would be written now.
bool passesStrictInference(Model& model);

}  // namespace onnxslim
