#pragma once

#include <map>

#include "ir/graph.hpp"

namespace onnxslim {

/// What the user has fixed of one input.
struct GivenInput {
  Ints dims;
  std::optional<Tensor> tensor;
};

using GivenInputs = std::map<std::string, GivenInput>;

/// Reads `name:1,3,224,224`, `name:file.npy` and `file.npz`. Arrays are converted to the inputs' types.
/// Throws an Error if one does not fit the ports.
GivenInputs readGivenInputs(const std::vector<std::string>& specs, const std::vector<Port>& ports);

}  // namespace onnxslim
