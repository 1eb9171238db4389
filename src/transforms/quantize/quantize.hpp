#pragma once

#include "check/loss/sample_pool.hpp"
#include "target/profile.hpp"
#include "transforms/lossy/lossy_step.hpp"
#include "transforms/precision/named_nodes.hpp"

namespace onnxslim {

struct QuantizeSettings {
  const QuantizeOptions& options;
  const Profile& target;
  /// The user has set the opset, so it may not be raised.
  bool hasFixedOpset = false;
  NamedNodes kept;
  /// Null if nothing may be run.
  SamplePool* samples = nullptr;
  Watch& watch;
};

/// What `quantizeWeights` needs of the model.
Needs needsOfQuantizing();

/// Each weight is a layer. The model, and all that the settings refer to, must outlive the step.
std::unique_ptr<LossyStep> quantizeWeights(Model& model, QuantizeSettings settings);

/// The opset that this will likely need, or 0. The model must have been inferred.
int opsetToQuantize(Model& model, const QuantizeOptions& options, const Profile& target, bool willBeHalf);

}  // namespace onnxslim
