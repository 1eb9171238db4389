#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// A number that `dim` never falls below under the assumptions of `scope`, if a short search finds one.
std::optional<int64_t> lowerBound(const Dim& dim, const Graph& scope);

Dim withoutOffset(const Dim& dim);

}  // namespace onnxslim
