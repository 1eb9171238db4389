#pragma once

#include <unordered_set>

#include "ir/model.hpp"

namespace onnxslim {

/// A front end has no more layers of weights than a filter, a Fourier basis and a filter bank.
constexpr int kMostFrontEndLayers = 3;

/// Whether it is a product or a convolution with a constant, perhaps behind Cast and Transpose nodes.
bool appliesWeight(const Node& node);

/// The constant behind the value, if only Cast and Transpose nodes lie between them.
const Value* constantBehind(const Value& value);

/// The nodes of each front end that takes the logarithm of a spectrum, as for audio. Their constants only look like
/// weights: rounding them leaks a loud tone into every quiet band, which the Log then magnifies.
std::unordered_set<const Node*> nodesOfLogSpectra(Model& model);

}  // namespace onnxslim
