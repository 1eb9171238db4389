#pragma once

#include "transforms/precision/sites.hpp"

namespace onnxslim::precision {

/// Which sites change their type. None with an obstacle does, and all that `insists` names do, unless a sequence,
/// which no Cast converts, ties them to an obstacle. The others side so that the fewest Casts are needed, and change
/// if that makes no difference.
std::vector<bool> chooseRegions(const Sites& sites, const std::function<bool(const Site&)>& insists);

}  // namespace onnxslim::precision
