#pragma once

#include "transforms/edit/dim_change.hpp"

namespace onnxslim {

/// For a batch of 1 that cannot be followed, as through a Loop: whether the graph takes a larger one as it is. No node
/// may reduce or select across the batch, and samples must give the same results together as alone in ONNX Runtime.
/// The model stays as it is.
bool keepsSamplesSeparate(Model& model, const DimChanges& batch);

}  // namespace onnxslim
