#pragma once

#include "check/loss/sample_runner.hpp"
#include "onnxslim/report.hpp"

namespace onnxslim {

/// Runs the two models in turn, so that other work on the machine slows both alike. Throws RunAborted.
Latency measureLatency(const Candidate& before, const Candidate& after, const InputSet& inputs,
                       const SampleRunner::Settings& running);

}  // namespace onnxslim
