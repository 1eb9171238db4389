#pragma once

#include "pipeline/missed_fusions.hpp"
#include "pipeline/passes.hpp"
#include "pipeline/stopwatch.hpp"
#include "rewrite/rewriter.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

/// What a step sees when its turn comes. After a step with rules, the model's facts are complete.
struct StepContext {
  Model& model;
  const Profile& target;
  MissedFusions missedFusions;
};

/// One part of a run: a transform, then rules. Either may be absent.
struct Step {
  /// Gives the transform. If it gives none, the step is not due, and its rules do not run.
  std::function<std::optional<Transform>(const StepContext&)> choose;
  /// Each is repeated until it finds nothing.
  std::vector<Phase> phases;
  /// For a step that the user has asked for: how its errors begin, as in "cannot edit 'a.onnx'". A mere copy of the
  /// model would not do then.
  std::string failure;
  /// Its rules keep the file loadable, which matters more than which operators the user or a converter would like.
  bool repairs = false;

  /// A step that is always due.
  static Step of(Transform transform, std::string failure = {});
};

using Steps = std::vector<Step>;

/// Runs steps on one model, and enters their notes and their rewrites in a report.
class StepRunner {
 public:
  /// All that is referred to must outlive this.
  StepRunner(Model& model, const Settings& settings, Report& report, Stopwatch& stopwatch,
             Rewriter::Filter filter = {});

  void run(const Steps& steps);
  /// Enters the near misses that still stand, and the flags that would fuse more.
  void reportMisses() const;

  /// Checks the graph's invariants after each pass; on in debug builds.
  bool verifies = false;

 private:
  void apply(const Transform& transform, const std::string& failure);
  void run(const Phase& phase, Rewriter& rewriter);
  void infer();
  MissedFusions missedFusions() const;

  Model& model_;
  const Profile& target_;
  Profile targetOfRepairs_;
  Report& report_;
  Stopwatch& stopwatch_;
  Inference inference_;
  Rewriter rewriter_;
  Rewriter repairer_;
};

}  // namespace onnxslim
