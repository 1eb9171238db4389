#pragma once

#include "observe/runnable_model.hpp"

namespace onnxslim {

/// What one step of a run needs in order to check its result.
struct CheckPlan {
  CheckOptions options;
  Watch& watch;
  /// How the result would be written.
  Storage storage = leanStorage;
  /// False for a converter's file, which need not suit ONNX Runtime's optimizer.
  bool meetsOptimizer = true;
};

}  // namespace onnxslim
