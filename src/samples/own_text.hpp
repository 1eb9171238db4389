#pragma once

#include <random>

#include "runtime/isolated_session.hpp"
#include "samples/decoder_inputs.hpp"

// Seeded text for a decoder, as a matrix of tokens with one row for each text.
namespace onnxslim {

/// Has the decoder in the session write on from random first tokens. The texts are shorter if its positions end
/// earlier. `onToken` is told how many each has so far. Throws RuntimeFailure if the decoder does not take two steps.
Tensor writeTexts(Graph& graph, const DecoderPorts& ports, IsolatedSession& session, int64_t count, int64_t length,
                  std::mt19937& random, const std::function<void(int64_t)>& onToken);

/// The inputs for the last token of a prompt, with the cache that the decoder makes of the others.
InputSet stepAfter(Graph& graph, const DecoderPorts& ports, IsolatedSession& session, const InputSet& prompt);

/// Needs no model. As in real text, the first tokens of the vocabulary are the most frequent.
Tensor drawTexts(const DecoderPorts& ports, int64_t count, int64_t length, std::mt19937& random);

}  // namespace onnxslim
