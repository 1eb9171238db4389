#pragma once

#include "pipeline/passes.hpp"
#include "pipeline/stopwatch.hpp"
#include "rewrite/rewriter.hpp"

namespace onnxslim {

/// Runs passes over one model.
class PassManager {
 public:
  PassManager(Model& model, const Settings& settings, Stopwatch& stopwatch, Rewriter::Gate gate = {});

  void run(const std::vector<Phase>& phases);
  /// Returns the obstacle if that cannot be done; the model is then as it was.
  std::optional<std::string> raiseOpset(int opset);
  /// Enters the rewrites and the near misses that still stand.
  void fillIn(Report& report) const;

  /// Checks the graph's invariants after each pass; on in debug builds.
  bool verifies;

 private:
  void run(const Phase& phase);
  void infer();

  Model& model_;
  Stopwatch& stopwatch_;
  Inference inference_;
  Rewriter rewriter_;
  size_t deadNodes_ = 0;
  bool isInferred_ = false;
  bool settled_ = true;
};

}  // namespace onnxslim
