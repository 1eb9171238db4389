#pragma once

#include "transforms/edit/fixed_dims.hpp"

// Whether a graph takes the shapes that its inputs now declare. Each `require` throws an Error that names the node.
namespace onnxslim {

/// Whether the facts of its inputs prove that the node fails on every run.
bool rejectsShapes(const Node& node);

/// The first such node that the outputs need, or null. Leaves the model with fresh facts.
const Node* findRejectingNode(Model& model);
void requireShapesFit(Model& model);

/// Looks for a dim that was to become dynamic, and that the graph provably allows only one size for.
void requireFreeDims(Model& model, const DimChanges& changes);

/// Runs the model, whose facts must be up to date. It may fail only if `original` does not run either.
void requireRunning(Model& model, Model& original, const DimChanges& changes, TransformResult& result);

/// Where shapes are unknown behind the node `untraced`, only a run at another size shows a constant of the old one.
/// The model must still declare the old sizes, and stays as it is.
void requireRunningDoubled(Model& model, const DimChanges& changes, const std::string& untraced);

}  // namespace onnxslim
