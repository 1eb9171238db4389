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
      .vetoes = {{"ONNX Runtime would drop one of two Cast nodes that then meet", isMisreadCast, joinsMisreadCasts},
                 {"ONNX Runtime would merge two Quantize/Dequantize pairs that then meet", nullptr, joinsQuantizePairs},
                 {"ONNX Runtime misreads some of the ways to move a dequantized value", nullptr,
                  changesMovesAfterQuantizePair}},
      .roundingMagnifiers = {takesPhaseOfSpectrum, quantizesDynamically},
      .misreadsShape = mayHaveWrongShape,
      .misreadsReshapeTarget = isMisreadTarget,
  };
}

}  // namespace onnxslim
