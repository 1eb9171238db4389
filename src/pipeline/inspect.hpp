#pragma once

#include "onnxslim/onnxslim.hpp"
#include "proto/skeleton.hpp"

namespace onnxslim {

/// Everything but the size on disk. `path` also names the model in messages.
ModelSummary describeModel(const Skeleton& skeleton, const std::filesystem::path& path,
                           const std::optional<CostOptions>& cost);

}  // namespace onnxslim
