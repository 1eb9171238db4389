#pragma once

#include "check/check_plan.hpp"
#include "check/reference.hpp"
#include "pipeline/slim.hpp"
#include "pipeline/step_runner.hpp"
#include "transforms/precision/named_nodes.hpp"

namespace onnxslim {

/// The plan for checking a step whose result is written in this way.
CheckPlan planForWritten(const Options& options, Watch& watch, const ModelFiles& input, const WriteOptions& writing);
/// The plan for a step that others follow. It is not held to the least cosine.
CheckPlan planForInterim(const Options& options, Watch& watch);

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
  /// Runs the step, and then the steps that end every branch.
  void runAndFinish(Step step, Model& model, const Options& options, Report& report);
  /// The same on a clone that is only tried.
  Skeleton preview(const Transform& transform, Model& clone, const Options& options);
  void convert(Model& model, NamedNodes kept, const Options& options, const CheckPlan& plan, Report& report);
  void measureLoss(const Skeleton& quantized, const CheckPlan& plan, Report& report);

  Trunk& trunk_;
  const ModelFiles& input_;
  Watch& watch_;
  Stopwatch& stopwatch_;
  /// The trunk's results, which all quantized branches are compared with.
  std::optional<Reference> reference_;
};

}  // namespace onnxslim
