#pragma once

#include "check/loss/sample_runner.hpp"
#include "onnxslim/report.hpp"

namespace onnxslim {

/// Runs the two models in turn, so that other work on the machine slows both alike.
/// Throws RunAborted, unless `mayAbort` makes that one more reason why they are untimed.
Latency measureLatency(const Candidate& before, const Candidate& after, const InputSet& inputs,
                       const SampleRunner::Settings& running, bool mayAbort);

}  // namespace onnxslim
