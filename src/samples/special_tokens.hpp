#pragma once

#include "samples/samples.hpp"

namespace onnxslim {

/// Variants of the largest sample in which generated token ids look more like text: mostly low, and with the ids that
/// vocabularies keep for special tokens at both ends. Trained models give those by far their largest activations.
std::vector<InputSet> withSpecialTokens(const Graph& graph, const GivenInputs& given,
                                        const std::vector<InputSet>& samples);

}  // namespace onnxslim
