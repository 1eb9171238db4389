#pragma once

#include "target/profile.hpp"
#include "transforms/precision/masks.hpp"

// Each of these gives an obstacle to the sites that must stay fp32.
namespace onnxslim::precision {

/// By what the operators are and how they are wired, whatever numbers a run shows.
void keepByRule(Model& model, Sites& sites, const Ranges& ranges, const Profile& target);

/// Operands that say where or how large, such as a sampling grid, and what computes them from the last learned layer
/// on.
void keepPositions(Sites& sites);

/// By the size of weights and measured values. Returns the masks that fp16 can hold once their fills have shrunk.
std::vector<HugeFlow> keepByRange(Sites& sites, const Ranges& ranges);

/// A feed-forward block such as SwiGLU multiplies two activations, and on rare tokens gives a hundred times what a
/// calibration sees. Its last projection and the residual stream after it stay, unless that stream was measured and is
/// small.
void keepFeedForwardOutliers(Sites& sites, const Ranges& ranges);

/// Keeps the site that gives the value and those that read it. `trait` goes on from "its result", as in "is huge".
void keepValue(Sites& sites, const Value& value, const std::string& trait);

}  // namespace onnxslim::precision
