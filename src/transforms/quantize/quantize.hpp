#pragma once

#include "check/check_plan.hpp"
#include "onnxslim/onnxslim.hpp"
#include "transforms/precision/named_nodes.hpp"
#include "transforms/quantize/weights.hpp"
#include "transforms/safeguard.hpp"

namespace onnxslim {

/// The bytes that a model's files would have.
using SizeOfModel = std::function<uint64_t(const Skeleton&)>;

/// Quantizes the weights of a finished model as `options.quantize` asks, and says in `report` what it did.
/// `check` gives the inputs for a calibration. Errors do not name the file.
Skeleton quantizeModel(Skeleton finished, quantize::KeptWeights kept, const Options& options, const CheckPlan& check,
                       const Safeguard& safeguard, const SizeOfModel& sizeOf, Report& report);

/// The weights of the nodes that --keep-float names, which keep their names through a change of precision. `named`
/// must have followed the model that `slimmed` was exported from. Throws if a name is misspelled.
quantize::KeptWeights weightsOf(NamedNodes named, const Skeleton& slimmed, const Options& options,
                                const Report& report);

}  // namespace onnxslim
