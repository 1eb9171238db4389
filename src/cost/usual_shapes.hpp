#pragma once

#include "ir/model.hpp"

namespace onnxslim::cost {

/// Infers the model. Where inference cannot prove an operator's shape, this adds the shape that it usually has.
/// Such shapes are good enough for counting costs, but no rewrite may rely on them.
void inferWithUsualShapes(Model& model);

}  // namespace onnxslim::cost
