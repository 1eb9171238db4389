#pragma once

#include "observe/watch.hpp"
#include "samples/samples.hpp"

namespace onnxslim {

/// Runs the inferred model on the samples, and describes each branch and loop body that none of them reaches.
/// It leaves out those that lie within another such graph, and those that inference shows can never run.
std::vector<std::string> findUnreachedBranches(Model& model, const std::vector<Sample>& samples, Watch& watch);

}  // namespace onnxslim
