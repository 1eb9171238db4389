#pragma once

#include "samples/samples.hpp"

namespace onnxslim::fuzz {

struct RandomGraph {
  /// In the syntax that tests/support/text_model.hpp describes.
  std::string text;
  /// With dynamic dims of all sizes from 0 up. In the last one, axes of one name may differ. The model need not run
  /// them all.
  std::vector<InputSet> inputSets;
  bool usesHalf = false;
  /// It rounds to integers or hides keys behind a large number, so a conversion to fp16 may change its results freely.
  bool needsPrecision = false;
};

/// The same seed gives the same graph, under one compiler.
RandomGraph makeRandomGraph(uint64_t seed);

}  // namespace onnxslim::fuzz
