#pragma once

#include "runtime/runtime.hpp"

// NumPy's array files. The two parsers throw an Error that names the cause, but not the file.
namespace onnxslim {

/// Takes numbers and booleans, in either byte order and either axis order.
Tensor parseNpy(const SourcePtr& content);

/// The arrays of an archive, stored or compressed.
std::vector<NamedTensor> parseNpz(const ByteSource& content);

/// The array of an .npy file, without a name, or those of an .npz file. Their numbers stay on the disk.
/// Throws an Error that names the file.
std::vector<NamedTensor> readArrays(const std::filesystem::path& file);

}  // namespace onnxslim
