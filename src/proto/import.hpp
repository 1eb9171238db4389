#pragma once

#include "ir/model.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

struct ImportResult {
  std::unique_ptr<Model> model;
  /// Initializers that the caller could have overridden, and that are now constants.
  size_t frozenInputs = 0;
};

/// A model that lists its weights as inputs gets them as constants, unless `mutableInitializers` is set.
/// Throws an Error that names the cause, but not the file, if the graph is not well formed.
ImportResult importModel(Skeleton skeleton, bool mutableInitializers);

}  // namespace onnxslim
