#pragma once

#include "ir/model.hpp"

namespace onnxslim::cost {

/// Infers the model, and adds the usual shapes of some operators about which inference will not promise anything.
/// They are good enough to count with, not to rewrite by.
void inferForCosts(Model& model);

}  // namespace onnxslim::cost
