#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Facts only ever get sharper, so those that rest on an old interface have to go.
void forgetFacts(Model& model);

/// Derives all facts from the inputs as they are declared now.
void inferAfresh(Model& model);

/// Inlines the local functions, and gives the new nodes facts.
void inlineAndInfer(Model& model);

}  // namespace onnxslim
