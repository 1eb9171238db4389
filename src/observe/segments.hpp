#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Some nodes of a model that are loaded and run together.
struct Segment {
  /// The two values differ where the result of a branch becomes that of its If.
  struct Result {
    Value* from;
    const Value* to;
  };
  struct Condition {
    const Value* flag;
    bool holds;
  };

  /// In an order that can run. Nodes that only compute a weight are repeated in each segment that reads it.
  std::vector<Node*> nodes;
  /// What is wanted, and what later segments read.
  std::vector<Result> results;
  /// Those of the branches that it lies in.
  std::vector<Condition> conditions;
  /// The wanted values that no later segment gives.
  std::vector<const Value*> completed;
  /// The values that no later segment reads.
  std::vector<const Value*> expired;
};

/// Cuts what computes the wanted values into segments, each with few of those values and with at most so many bytes of
/// weights as floats, unless a single node has more. A cut may go through an If, but not through a loop, and no value
/// may be wanted from one. The model must have been inferred.
std::vector<Segment> cutIntoSegments(Model& model, const Values& wanted, uint64_t mostBytes);

}  // namespace onnxslim
