#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Raises the default domain to `opset`, in local functions too. The model's facts must be up to date, and
/// need inferring again afterwards. If that cannot be done, returns why, naming the node, and leaves the model as it
/// was.
std::optional<std::string> raiseOpset(Model& model, int opset);

}  // namespace onnxslim
