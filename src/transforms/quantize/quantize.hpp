#pragma once

#include "onnxslim/onnxslim.hpp"
#include "proto/skeleton.hpp"
#include "transforms/precision/named_nodes.hpp"
#include "transforms/quantize/weights.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

/// Quantizes the weights of a finished model as `options.quantize` asks, and says in `report` what it did. It infers
/// the model's facts itself. The transform refers to its arguments, which must outlive it.
Transform quantizeWeights(const Options& options, const quantize::KeptWeights& kept, QuantizeReport& report);

/// The same for a model as it would be written. Errors do not name the file.
Skeleton quantizeModel(Skeleton finished, const quantize::KeptWeights& kept, const Options& options, Report& report);

/// The weights of the nodes that --keep-float names, which keep their names through a change of precision. `named`
/// must have followed the model that `slimmed` was exported from. Warns of a name that no node has.
quantize::KeptWeights weightsOf(NamedNodes named, const Skeleton& slimmed, const Options& options, Report& report);

}  // namespace onnxslim
