#pragma once

#include "rewrite/patch.hpp"

// A Shape or Size node needs none of a tensor's elements, so it need not keep a fusion from swallowing the tensor.
namespace onnxslim {

/// Whether it is such a node, in the graph of the tensor. Fixed sizes are left to folding.
bool readsOnlySizes(const Use& use);

/// The use that reads the value's elements, if there is exactly one.
std::optional<Use> onlyDataUse(const Value& value);

/// Has the nodes that read a value's sizes take them from the inputs and from `sources`, which must not depend on
/// those nodes. False if one cannot.
bool rereadSizes(const Value& value, const Values& sources, Patch& patch);

/// The same for all that the patch swallows, with sources that are computed anyway.
void rereadSwallowedSizes(Patch& patch);

}  // namespace onnxslim
