#pragma once

#include <map>

#include "ir/dim.hpp"

namespace onnxslim {

/// The same formula with other symbols in place of those whose ids are listed.
Dim withSymbolsReplaced(const Dim& dim, const std::map<uint32_t, AtomPtr>& replacements);

}  // namespace onnxslim
