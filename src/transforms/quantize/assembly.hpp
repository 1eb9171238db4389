#pragma once

#include "proto/skeleton.hpp"
#include "transforms/quantize/rounding.hpp"
#include "transforms/safeguard.hpp"

namespace onnxslim::quantize {

struct Choice {
  Form form;
  Rounded rounded;
};

/// What becomes of each weight of a listing. One without a choice stays float.
using Plan = std::vector<std::optional<Choice>>;

struct Assembled {
  Skeleton skeleton;
  TransformResult remarks;
};

/// A copy of the model in which the weights have their chosen forms, with the opset that those need.
Assembled assemble(Model& model, const std::vector<Weight>& weights, const Plan& plan, const Options& options,
                   const Safeguard& safeguard);

}  // namespace onnxslim::quantize
