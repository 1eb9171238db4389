#pragma once

#include "check/check_plan.hpp"
#include "onnxslim/onnxslim.hpp"
#include "transforms/precision/named_nodes.hpp"
#include "transforms/safeguard.hpp"

namespace onnxslim {

/// Told the name of each stage when it ends, for the report's times.
using StageEnd = std::function<void(std::string_view stage)>;

/// Gives a slimmed model the float type that the options ask for, and enters what it did in the report. If they ask for
/// a check, it keeps more nodes in fp32 until the result passes, and throws CheckFailure if none does.
/// `kept` must have followed the model that `slimmed` was exported from. `safeguard` is applied to each conversion.
/// Errors do not name the file.
Skeleton changePrecision(Skeleton slimmed, NamedNodes kept, const Options& options, const CheckPlan& plan,
                         const Safeguard& safeguard, Report& report, const StageEnd& onStageEnd);

}  // namespace onnxslim
