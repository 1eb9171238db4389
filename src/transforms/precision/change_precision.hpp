#pragma once

#include "check/check_plan.hpp"
#include "transforms/precision/named_nodes.hpp"
#include "transforms/precision/precision.hpp"

namespace onnxslim {

struct PrecisionSettings {
  Precision type = Precision::Fp16;
  const Profile& target;
  precision::Exemptions exemptions;
  NamedNodes kept;
  /// Gives the inputs for the calibration.
  const CheckPlan& plan;
  /// Applies a conversion to a clone, finishes that and compares it with the slimmed model. Null if nothing is checked.
  std::function<CheckReport(Model& clone, const Transform& conversion)> judge;
};

struct PrecisionOutcome {
  std::vector<KeptNode> keptFp32;
  /// Absent if nothing was checked, or nothing changed.
  std::optional<CheckReport> check;
};

/// Gives a slimmed model another float type. With a judge, it keeps more nodes in fp32 until the result passes, and
/// throws CheckFailure if none does. The outcome must outlive the transform.
Transform changePrecision(PrecisionSettings settings, PrecisionOutcome& outcome);

}  // namespace onnxslim
