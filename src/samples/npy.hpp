#pragma once

#include "runtime/runtime.hpp"

// NumPy's array files. Both functions throw an Error that names the cause, but not the file.
namespace onnxslim {

/// Takes numbers and booleans, in either byte order and either axis order.
Tensor parseNpy(std::string_view content);

/// The arrays of an archive, stored or compressed.
std::vector<NamedTensor> parseNpz(std::string_view content);

}  // namespace onnxslim
