#pragma once

#include "check/reference.hpp"
#include "onnxslim/onnxslim.hpp"
#include "transforms/precision/precision.hpp"

// The steps of convertPrecision.
namespace onnxslim {

/// Every call gives the same ids for one skeleton.
std::unique_ptr<Model> importInferred(const Skeleton& skeleton, bool mutableInitializers);

/// Runs the model on the check's inputs and records how large its values get. Gives the cause if it cannot be run.
std::optional<std::string> calibrate(const Skeleton& skeleton, const Options& options, precision::Ranges& ranges);

/// A copy that rounds each fp16 value, which ONNX Runtime on the CPU does not do by itself.
Skeleton withHalfEmulated(const Skeleton& skeleton);

/// The ids of the nodes that have this type or name, of those that took the place of such a node of the original, and
/// of the nodes inside them. The original must be inferred.
std::vector<uint32_t> findNodes(const std::string& typeOrName, Model& slimmed, Model& original);

/// Searches for few of `nodes` that make the model pass if they stay fp32. It must pass if all do, and not if none do.
std::vector<uint32_t> widenUntilPassing(const std::vector<uint32_t>& nodes,
                                        const std::function<bool(const std::vector<uint32_t>& kept)>& passes);

}  // namespace onnxslim
