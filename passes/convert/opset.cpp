#include "convert/opset.hpp"

namespace onnxslim {

std::optional<std::string> raiseOpset(Model& model, Inference& /*inference*/, int opset) {
  if (model.opset() == opset) return std::nullopt;
  return "this build converts no operator to a newer opset";
}

}  // namespace onnxslim
