#pragma once

#include "check/reference.hpp"
#include "io/writer.hpp"
#include "onnxslim/onnxslim.hpp"
#include "pipeline/stopwatch.hpp"
#include "rewrite/rewriter.hpp"

namespace onnxslim {

/// What one step of a run needs in order to check its result.
struct CheckPlan {
  CheckOptions options;
  Watch& watch;
  /// How the result would be written.
  Storage storage = leanStorage;
  /// False for a converter's file, which need not suit ONNX Runtime's optimizer.
  bool meetsOptimizer = true;

  Candidate candidate(const Skeleton& model) const { return {model, storage, meetsOptimizer}; }
};

/// For a result that is written in this way.
CheckPlan planFor(const Options& options, Watch& watch, const ModelFiles& input, const WriteOptions& writing);

/// Whether the result itself loses precision, whatever its variants do.
inline bool isLossy(const Options& options) {
  return options.quantize.isWanted() || options.precision.type == Precision::Fp16;
}
inline bool checksSlimming(const Options& options) { return options.check && !options.check->onlyLoss; }

/// Slims the original afresh under a filter, and enters what it did in the report.
using Optimizer = std::function<Skeleton(const Rewriter::Filter&)>;

/// Gives a result that matches `original`, with the rewrites left out that keep it from that. The report is that of
/// the attempt that passed. `file` is where the original lies exactly as it is, or empty if it was edited.
Skeleton optimizeChecked(const Skeleton& original, const std::filesystem::path& file, const CheckPlan& plan,
                         const Optimizer& optimize, Report& report, Stopwatch& stopwatch);

/// A copy that rounds each fp16 value, which ONNX Runtime on the CPU does not do by itself.
Skeleton withHalfEmulated(const Skeleton& skeleton);

/// Judges such a copy, and then the candidate. Gives the first report that fails, or else that of the copy.
CheckReport judgeInHalf(Reference& reference, const Candidate& candidate);

}  // namespace onnxslim
