#pragma once

#include "ir/graph.hpp"

namespace onnxslim {

/// A number that `dim` never falls below under the assumptions of `scope`, if a short search finds one.
std::optional<int64_t> lowerBound(const Dim& dim, const Graph& scope);

Dim withoutOffset(const Dim& dim);

/// Unknown in place of a dim that chooses among many operands. Simplifying a choice compares every pair of them, so
/// one that grows along a chain of nodes would cost ever more.
Dim unlessTooWide(const Dim& dim);

}  // namespace onnxslim
