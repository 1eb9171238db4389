#pragma once

#include "samples/decoder_ports.hpp"
#include "samples/samples.hpp"

namespace onnxslim {

/// All inputs for a batch of tokens that follow `past` others. No position is masked.
/// The caches are left out, unless they are empty.
InputSet decoderInputs(Graph& graph, const DecoderPorts& ports, const Tensor& ids, int64_t past);

}  // namespace onnxslim
