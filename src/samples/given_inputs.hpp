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

/// The array in the input's type. Nothing if that cannot hold it, and `whyNotOfType` then says so.
std::optional<Tensor> asTypeOf(const Port& port, const Tensor& array);
std::string whyNotOfType(const Port& port, const Tensor& array);

/// Reads `name:1,3,224,224`, `name:file.npy` and `file.npz`. Arrays are converted to the inputs' types.
/// Throws an Error if one does not fit the ports.
GivenInputs readGivenInputs(const std::vector<std::string>& specs, const std::vector<Port>& ports);

}  // namespace onnxslim
