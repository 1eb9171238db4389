#pragma once

#include "ir/graph.hpp"

// Nodes that turn a change in the last bit of their input into a large change in their result.
namespace onnxslim {

/// The phase of a faint bin can jump by a whole turn, and vocoders go on computing with it.
bool takesPhaseOfSpectrum(const Node& node);

/// A value can move by a whole quantization step.
bool quantizesDynamically(const Node& node);

}  // namespace onnxslim
