#pragma once

#include "rewrite/rule.hpp"

namespace onnxslim {

Rule removeNoOps();
Rule removeRepeats();
/// The initial states of a recurrent layer, where they are zero anyway.
Rule removeZeroStates();
/// Quantize/Dequantize pairs that provably change no number.
Rule removeRequantization();
Rule mergeCommonSubexpressions();
/// Makes equal small constants one value, which lets their readers merge.
Rule shareSmallConstants();
Rule tieWeights();
Rule tieTransposedWeights();

}  // namespace onnxslim
