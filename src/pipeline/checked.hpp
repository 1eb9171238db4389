#pragma once

#include "check/check_plan.hpp"
#include "check/reference.hpp"
#include "onnxslim/onnxslim.hpp"
#include "pipeline/stopwatch.hpp"
#include "rewrite/rewriter.hpp"

namespace onnxslim {

/// Slims the original afresh under a filter, and enters what it did in the report.
using Optimizer = std::function<Skeleton(const Rewriter::Filter&)>;

/// Gives a result that matches `original`, with the rewrites left out that keep it from that. The report is that of
/// the attempt that passed. `file` is where the original lies exactly as it is, or empty if it was edited.
Skeleton optimizeChecked(const Skeleton& original, const std::filesystem::path& file, const CheckPlan& plan,
                         const Optimizer& optimize, Report& report, Stopwatch& stopwatch);

/// Judges a copy that rounds each fp16 value, which ONNX Runtime on the CPU does not do by itself, and then the
/// candidate. Gives the first report that fails, or else that of the copy.
CheckReport judgeInHalf(Reference& reference, const Candidate& candidate);

}  // namespace onnxslim
