#pragma once

#include "proto/skeleton.hpp"

namespace onnxslim {

/// Among the initializers and the tensors that nodes hold, in subgraphs and functions too. The largest comes first.
std::vector<TensorSummary> largestTensors(const Skeleton& skeleton, size_t most);

}  // namespace onnxslim
