#pragma once

#include "pipeline/missed_fusions.hpp"
#include "pipeline/passes.hpp"
#include "pipeline/stopwatch.hpp"
#include "rewrite/rewriter.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

/// Runs passes, and the transforms between them, over one model.
class PassManager {
 public:
  PassManager(Model& model, const Settings& settings, Stopwatch& stopwatch, Rewriter::Filter filter = {});

  /// Ends when every pass has seen the present graph, with all its facts, and found nothing.
  void run(const Phase& phase);
  /// The transform sees facts that are up to date, and the next pass has them inferred again.
  TransformResult apply(const Transform& transform);
  /// Inlines the model's functions if a branch in one of them can no longer run. True if it did.
  bool inlineCallsOfMisfits();
  MissedFusions missedFusions() const;
  /// Enters the rewrites and the near misses that still stand.
  void fillIn(Report& report) const;

  /// Checks the graph's invariants after each pass; on in debug builds.
  bool verifies = false;

 private:
  void infer();

  Model& model_;
  Stopwatch& stopwatch_;
  Inference inference_;
  Rewriter rewriter_;
  size_t deadNodes_;
  bool settled_ = true;
};

}  // namespace onnxslim
