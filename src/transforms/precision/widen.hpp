#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace onnxslim::precision {

/// Searches for few of `nodes` that make the model pass if they stay fp32. It must pass if all do, and not if none do.
std::vector<uint32_t> widenUntilPassing(const std::vector<uint32_t>& nodes,
                                        const std::function<bool(const std::vector<uint32_t>& kept)>& passes);

}  // namespace onnxslim::precision
