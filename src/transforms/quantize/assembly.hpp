#pragma once

#include "transforms/quantize/rounding.hpp"
#include "transforms/transform.hpp"

namespace onnxslim::quantize {

struct Choice {
  Form form;
  Rounded rounded;
};

/// The weights to quantize, each with its choice.
using Plan = std::vector<std::pair<const Weight*, const Choice*>>;

/// Gives the weights their chosen forms, and the model the opset that those need. It is for the clone that `toClone`
/// leads to. All that the plan points to must outlive it.
Transform assembly(Plan plan, bool hasFixedOpset, const IdMap& toClone);

}  // namespace onnxslim::quantize
