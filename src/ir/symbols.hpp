#pragma once

#include <map>

#include "ir/dim.hpp"

namespace onnxslim {

/// The same formula with other symbols in place of those whose ids are listed.
Dim withSymbolsReplaced(const Dim& dim, const std::map<uint32_t, AtomPtr>& replacements);

/// Whether the two would be equal if all input axes of one name had one size. No runtime enforces that, so this is a
/// hint at what the author meant, and never a proof.
bool areNamesakes(const Dim& a, const Dim& b);

}  // namespace onnxslim
