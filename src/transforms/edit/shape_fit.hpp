#pragma once

#include "transforms/edit/fixed_dims.hpp"

// Whether a graph takes the shapes that its inputs now declare. Each function throws an Error that names the node.
namespace onnxslim {

/// Looks for a node that provably fails on every run. Leaves the model with fresh facts.
void requireNoMisfit(Model& model);

/// Looks for a dim that was to become dynamic, and that the graph provably allows only one size for.
void requireFreeDims(Model& model, const std::vector<DimChange>& changes);

/// Runs the model, whose facts must be up to date. If `original` does not run either, there is only a warning.
void requireRunning(Model& model, Model& original, const std::vector<DimChange>& changes, TransformResult& result);

}  // namespace onnxslim
