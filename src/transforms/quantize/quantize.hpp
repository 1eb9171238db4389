#pragma once

#include "check/check_plan.hpp"
#include "target/profile.hpp"
#include "transforms/precision/named_nodes.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

struct QuantizeSettings {
  const QuantizeOptions& options;
  const Profile& target;
  /// The user has set the opset, so it may not be raised.
  bool hasFixedOpset = false;
  NamedNodes kept;
  /// Gives the inputs for a calibration.
  const CheckPlan& plan;
  /// Applies a transform to a clone, finishes that, and gives the bytes that its files would have.
  std::function<uint64_t(Model& clone, const Transform& transform)> measure;
};

/// Quantizes the weights of a slimmed model. The report must outlive the transform.
Transform quantizeWeights(QuantizeSettings settings, QuantizeReport& report);

/// The opset that this will likely need, or 0. The model must have been inferred.
int opsetToQuantize(Model& model, const QuantizeOptions& options, const Profile& target, bool willBeHalf);

}  // namespace onnxslim
