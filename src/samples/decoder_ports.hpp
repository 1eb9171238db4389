#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// The ports of a model that gives the scores of the next token, by their places among the inputs and the outputs.
struct DecoderPorts {
  struct Cache {
    size_t input = 0;
    size_t output = 0;
    size_t lengthAxis = 0;
  };

  size_t ids = 0;
  std::optional<size_t> mask;
  std::optional<size_t> positions;
  size_t logits = 0;
  int64_t vocabulary = 0;
  /// In the order of the inputs.
  std::vector<Cache> caches;
};

/// Told by the operators that read and write the ports. Nothing unless the model has a cache, and every input is one of
/// the above. The graph must have been inferred.
std::optional<DecoderPorts> decoderPortsOf(const Graph& graph);

}  // namespace onnxslim
