#include "target/onnxruntime_faults.hpp"
#include "target/profile.hpp"
#include "target/rounding.hpp"

namespace onnxslim {

// Most results of the default target run in ONNX Runtime too, so it avoids that runtime's faults.
Profile onnxProfile() {
  return {
      .id = Target::Onnx,
      .name = "onnx",
      .fusedTypes = {DataType::Float, DataType::Float16},
      .richerTarget = Target::OnnxRuntime,
      .vetoes = {{"ONNX Runtime would drop one of two Cast nodes that then meet", isMisreadCast, joinsMisreadCasts}},
      .roundingMagnifiers = {takesPhaseOfSpectrum, quantizesDynamically},
      .misreadsShape = mayHaveWrongShape,
      .misreadsReshapeTarget = isMisreadTarget,
      .misreadsOperand = isMisreadOperand,
      .miscountsPadding = isMiscountedAverage,
  };
}

}  // namespace onnxslim
