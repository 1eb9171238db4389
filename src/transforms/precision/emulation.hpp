#pragma once

#include "check/reference.hpp"

namespace onnxslim {

/// A copy that rounds each fp16 value, which ONNX Runtime on the CPU does not do by itself.
Skeleton withHalfEmulated(const Skeleton& skeleton);

/// Judges that copy, and then the candidate itself. Gives the first report that fails, or else that of the copy.
CheckReport judgeInHalf(Reference& reference, const Candidate& candidate);

}  // namespace onnxslim
