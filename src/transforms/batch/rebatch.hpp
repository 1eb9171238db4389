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

/// Why a batch cannot be followed.
struct BatchObstacle {
  enum class Kind : uint8_t {
    /// The graph steps or counts along the axis, so it is a length.
    Length,
    /// A reduction over all axes, which does not tell whether it is meant for one sample or for all.
    WholeReduction,
    Other,
  };

  Kind kind = Kind::Other;
  /// The node and the cause.
  std::string reason;
};

/// Follows the batch from the inputs to the outputs, and rewrites all that holds its size. The model then gives for
/// each sample what it gave for that sample before. All the axes must still be declared with the old size, which makes
/// them one size here, and the caller declares the new one. After an obstacle, the model is of no further use.
std::optional<BatchObstacle> rebatch(Model& model, const BatchChange& change);

}  // namespace onnxslim
