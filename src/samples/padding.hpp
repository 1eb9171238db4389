#pragma once

#include "samples/samples.hpp"

namespace onnxslim {

/// Tells the positions of a sequence that hold something from those that a mask hides.
class Padding {
 public:
  /// The graph must have been inferred.
  explicit Padding(const Graph& graph);

  /// For a tensor that holds one vector for each position, in a run on these inputs: whether each position counts.
  /// Empty if no mask is known to apply to it.
  std::vector<bool> positionsIn(const Ints& dims, const InputSet& inputs) const;

 private:
  std::set<std::string> masks_;
};

}  // namespace onnxslim
