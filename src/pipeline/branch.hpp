#pragma once

#include "pipeline/checked.hpp"
#include "pipeline/lossy_loop.hpp"
#include "pipeline/slim.hpp"
#include "pipeline/step_runner.hpp"
#include "transforms/precision/named_nodes.hpp"

namespace onnxslim {

/// With the value_info that the options and their target ask for.
Skeleton exportResult(Model& model, const Options& options);

/// A slimmed and finished model, from which the lossy results branch off.
struct Trunk {
  std::unique_ptr<Model> model;
  /// The nodes that --keep-fp32 and --keep-float name.
  NamedNodes keptInFp32;
  NamedNodes keptFloat;
  Skeleton exported;
};

/// Makes the results that change a trunk's precision or quantize it.
class LossyBranches {
 public:
  /// All arguments must outlive this.
  LossyBranches(Trunk& trunk, const ModelFiles& input, Watch& watch, Stopwatch& stopwatch)
      : trunk_(trunk), input_(input), watch_(watch), stopwatch_(stopwatch) {}

  /// Takes the lossy steps that the options ask for, on a clone, and enters them in the report.
  Skeleton branch(const Options& options, const Destination& destination, Report& report);

 private:
  /// What the steps of one branch share.
  struct Branch {
    const Options& options;
    const Destination& destination;
    Profile target;
    CheckPlan plan;
  };

  LossyResult takeSteps(const Branch& branch, const Report& report);
  /// Runs the step, and then the steps that end every branch.
  void runAndFinish(Step step, Model& model, const Options& options, Report& report);
  LossyResult widen(LossyResult start, const Branch& branch);
  LossyResult halve(const LossyResult& start, NamedNodes kept, const Branch& branch);
  LossyResult quantize(const LossyResult& start, NamedNodes kept, const Branch& branch);
  LossyTools toolsFor(LossyStep& step, const LossyResult& start, const Branch& branch, RuntimeLevel trialLevel);
  CheckReport checkConversion(const LossyResult& result, const Branch& branch);
  Latency time(const Candidate& result, const Options& options);
  Skeleton smallestForm();

  Trunk& trunk_;
  const ModelFiles& input_;
  Watch& watch_;
  Stopwatch& stopwatch_;
  /// Both hold the trunk's results: one for the loss, and one for the tolerances of a conversion.
  std::optional<LossJudge> judge_;
  std::optional<Reference> reference_;
};

}  // namespace onnxslim
