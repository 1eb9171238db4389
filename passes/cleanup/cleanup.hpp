#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

Rule removeNoOps();
Rule removeRepeats();
Rule mergeCommonSubexpressions();
/// Makes equal small constants one value, which lets their readers merge.
Rule shareSmallConstants();
Rule tieWeights();
Rule tieTransposedWeights();

}  // namespace onnxslim
