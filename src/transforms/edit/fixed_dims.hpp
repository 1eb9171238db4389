#pragma once

#include "transforms/edit/dim_change.hpp"
#include "transforms/transform.hpp"

// Changes to dims that the model declares as fixed, and that its constants may therefore rely on.
namespace onnxslim {

/// Declares the new dims. The graph is rewritten for those that are a batch, and must hold nothing of the old size of
/// the others. Throws an Error if the model would be wrong. Returns whether it is proven to run with the new shapes.
/// The model's facts are stale afterwards.
bool changeFixedDims(Model& model, const DimChanges& changes, TransformResult& result);

}  // namespace onnxslim
