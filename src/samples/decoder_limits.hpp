#pragma once

#include "samples/decoder_ports.hpp"
#include "samples/samples.hpp"

namespace onnxslim {

/// What a decoder with GroupQueryAttention takes, and which of its results mean something.
class DecoderLimits {
 public:
  /// The graph must outlive this.
  DecoderLimits(const Graph& graph, DecoderPorts ports) : graph_(graph), ports_(std::move(ports)) {}

  /// Makes the generated masks and positions like those of real text. False if the decoder cannot take these sizes.
  bool fit(InputSet& inputs, const GivenInputs& given) const;

  /// Sets the results for padding to 0, and also the caches of sequences that are padded on the left.
  void blank(const InputSet& inputs, Outputs& outputs) const;

 private:
  const Graph& graph_;
  DecoderPorts ports_;
};

}  // namespace onnxslim
