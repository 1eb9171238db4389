#pragma once

#include "transforms/batch/placement.hpp"

namespace onnxslim::batch {

/// An axis along which a node treats each position by itself, so that it can hold the batch.
/// An axis below 0, or one past the last, is one that the value has to be given first.
struct Lane {
  struct Operand {
    int64_t axis = 0;
    /// Whether a dim of 1 there is repeated by the operator itself.
    bool broadcasts = false;
  };

  /// By input. One that is not listed serves all positions alike.
  std::map<size_t, Operand> operands;
  /// The axis in each output; the last entry is for all further ones.
  Ints results;
};

/// Throws if nothing is known of the operator. Operators that only reshape have no lanes.
std::vector<Lane> lanesOf(const Node& node);

}  // namespace onnxslim::batch
