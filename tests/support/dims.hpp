#pragma once

#include <map>

#include "ir/dim.hpp"

namespace onnxslim::test {

/// By the symbols' ids.
using SymbolSizes = std::map<uint32_t, int64_t>;

/// Nothing if the dim is unknown, or holds a symbol that has no size.
std::optional<int64_t> evaluate(const Dim& dim, const SymbolSizes& sizes);

}  // namespace onnxslim::test
