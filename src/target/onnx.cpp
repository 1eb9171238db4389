#include "target/profile.hpp"

namespace onnxslim {

// Most results of the default target run in ONNX Runtime too, so it avoids that runtime's faults.
Profile onnxProfile() {
  return {.id = Target::Onnx,
          .name = "onnx",
          .faults = faultsOf(Target::OnnxRuntime),
          .foldsCastWeights = true,
          .int8Style = Int8Style::Groups,
          .richerTarget = Target::OnnxRuntime};
}

}  // namespace onnxslim
