#pragma once

#include "onnxslim/edits.hpp"
#include "transforms/transform.hpp"

// The transforms refer to `edits`, which must outlive them.
namespace onnxslim {

/// Whether the edits cut the graph, or change the shapes, the names or the number of its inputs and outputs.
bool changesInterface(const Edits& edits);

/// The edits for a model that has just been imported, in order. They leave it without facts.
std::vector<Transform> editsBeforePasses(const Edits& edits);

/// These drop unused inputs, and declare the output dims that the passes have found.
std::vector<Transform> editsAfterPasses(const Edits& edits);

}  // namespace onnxslim
