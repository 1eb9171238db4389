#pragma once

#include "transforms/quantize/rounding.hpp"
#include "transforms/transform.hpp"

namespace onnxslim::quantize {

struct Choice {
  Form form;
  Rounded rounded;
};

/// What becomes of each weight of a listing. One without a choice stays float.
using Plan = std::vector<std::optional<Choice>>;

/// Gives the weights their chosen forms, and the model the opset that those need. It is for the model that holds the
/// weights, or for the clone that `toClone` leads to. The plan must outlive it.
Transform assembly(const std::vector<Weight>& weights, const Plan& plan, bool hasFixedOpset,
                   const IdMap* toClone = nullptr);

}  // namespace onnxslim::quantize
