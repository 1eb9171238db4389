#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Another size for an axis that several inputs may have.
struct BatchChange {
  /// The batch axis of each input that has one, by the input's index.
  std::map<size_t, size_t> axes;
  int64_t oldSize = 1;
  /// Nothing for a dynamic one.
  std::optional<int64_t> newSize;
};

/// Follows the batch from the inputs to the outputs, and rewrites all that holds its size. The model then gives for
/// each sample what it gave for that sample before. The inputs must still be declared with the old size, and the caller
/// declares the new one. If that cannot be done, the model stays as it was, and this gives the node and the reason.
std::optional<std::string> rebatch(Model& model, const BatchChange& change);

/// A node below those inputs that would hide a larger batch in another dim, and so run without an error. Null if there
/// is none.
const Node* findNodeThatHidesBatch(Model& model, const BatchChange& change);

}  // namespace onnxslim
