#include "pipeline/precision.hpp"

namespace onnxslim {

Skeleton convertPrecision(Skeleton slimmed, const Options& options, Report& /*report*/, Stopwatch& /*stopwatch*/) {
  if (options.precision.type != Precision::Unchanged) throw Error("this build cannot change a model's precision");
  return slimmed;
}

}  // namespace onnxslim
