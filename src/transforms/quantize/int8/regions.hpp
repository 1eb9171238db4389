#pragma once

#include <unordered_set>

#include "target/profile.hpp"
#include "transforms/quantize/weights.hpp"

// Which parts of a network of convolutions compute in integers. Only the graph decides that, and no measurement.
namespace onnxslim::quantize {

/// The weights of the convolutions that get faster as integers, with what it costs to enter and leave their region.
std::unordered_set<const Value*> weightsWorthStaticInt8(Model& model, const std::vector<Weight>& weights);

/// The result of the node or, if only a Relu or a Clip reads that, its result.
Value* activatedResultOf(const Node& node);

struct IntegerRegions {
  /// The values that are rounded, in an order that can run.
  Values values;
  /// The convolutions, and the sums, pools and the like between them.
  std::unordered_set<const Node*> nodes;

  /// Whether one of those nodes gives the value, perhaps through a Relu or a Clip.
  bool gives(const Value& value) const;
};

/// What must be rounded for these convolutions to run as integers. `canRound` says which values have a range.
IntegerRegions regionsAround(Model& model, const std::unordered_set<const Node*>& convolutions, Int8Style style,
                             const std::function<bool(const Value&)>& canRound);

}  // namespace onnxslim::quantize
