#pragma once

#include "onnxslim/onnxslim.hpp"
#include "pipeline/stopwatch.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

/// Gives a slimmed model the float type that the options ask for, and checks that step if they ask for a check.
Skeleton convertPrecision(Skeleton slimmed, const Options& options, Report& report, Stopwatch& stopwatch);

}  // namespace onnxslim
