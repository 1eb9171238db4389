#pragma once

#include "ir/model.hpp"
#include "onnxslim/report.hpp"

namespace onnxslim {

/// Counts what one run of the model computes and moves, and reads no weights. It writes sizes into the inputs and
/// guesses some shapes, so it needs a freshly imported model that is of no other use afterwards.
/// Throws Error if an input shape has the wrong rank.
CostReport analyze(Model& model, const CostOptions& options);

}  // namespace onnxslim
