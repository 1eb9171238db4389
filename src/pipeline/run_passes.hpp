#pragma once

#include "onnxslim/onnxslim.hpp"
#include "pipeline/stopwatch.hpp"
#include "rewrite/rewriter.hpp"
#include "transforms/safeguard.hpp"

namespace onnxslim {

/// Slims a model in memory for the options' target and opset, and enters what was done in the report.
/// The same model, options and filter give the same rewrites in the same order.
void runPasses(Model& model, const Options& options, Report& report, Stopwatch& stopwatch,
               Rewriter::Filter filter = {});

/// The last of those passes again, for a later step that inlines functions, changes types or raises the opset.
Safeguard safeguardAgain(const Options& options);

}  // namespace onnxslim
