#pragma once

#include "check/loss/sample_pool.hpp"
#include "transforms/lossy/lossy_step.hpp"
#include "transforms/precision/named_nodes.hpp"
#include "transforms/precision/precision.hpp"

namespace onnxslim {

struct HalvingSettings {
  const Profile& target;
  precision::Exemptions exemptions;
  NamedNodes kept;
  /// Null if only static rules guard against overflow.
  SamplePool* calibration = nullptr;
  Watch& watch;
};

/// Converts a model to fp16. Each stretch of nodes is a layer. The model must have been inferred and call no function.
/// It, and all that the settings refer to, must outlive the step.
std::unique_ptr<LossyStep> halvePrecision(Model& model, HalvingSettings settings);

/// Converts a model from fp16 to fp32, which loses nothing. Sets `changedAnything`, which must outlive the transform.
Transform doublePrecision(precision::Exemptions exemptions, bool& changedAnything);

}  // namespace onnxslim
