#pragma once

#include "proto/skeleton.hpp"
#include "runtime/runtime.hpp"

namespace onnxslim {

/// Loads a model of any size into ONNX Runtime. A large one passes through files in the temporary folder.
/// Throws RuntimeFailure if the runtime refuses it.
Session loadSession(const Skeleton& skeleton);

/// The same, but from the file that the skeleton was read from if the runtime can: no fault of the reader then hides.
Session loadSession(const Skeleton& skeleton, const std::filesystem::path& file);

}  // namespace onnxslim
