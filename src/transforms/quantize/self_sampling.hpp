#pragma once

#include "runtime/looping_session.hpp"
#include "samples/decoder_ports.hpp"
#include "samples/samples.hpp"

namespace onnxslim::quantize {

/// Runs a decoder once and gives its logits. It keeps the outputs of the feedback for the next call.
using DecoderStep = std::function<Tensor(const InputSet& inputs, const std::vector<Feedback>& feedback)>;

/// Has a decoder write seeded text, from random first tokens, until about `tokens` have gone through it. Gives the
/// start of that text as a prompt. Throws RuntimeFailure if the decoder takes no step.
InputSet sampleText(const Graph& graph, const DecoderPorts& ports, const DecoderStep& step, int64_t tokens);

}  // namespace onnxslim::quantize
