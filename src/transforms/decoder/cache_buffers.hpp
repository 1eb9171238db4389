#pragma once

#include "samples/decoder_ports.hpp"
#include "transforms/transform.hpp"

namespace onnxslim {

/// Whether the caches may be buffers of a fixed length, which past and present share. Only GroupQueryAttention may
/// read them then, and not even their shape may be read.
bool takesCacheBuffers(const Graph& graph, const DecoderPorts& ports);

/// Whether a decoder would take such buffers if it did not read their shapes.
bool onlyShapesKeepCacheBuffersOut(const Graph& graph);

/// Has such a decoder read the length of its cache off its mask instead.
Transform measureCacheByMask();

}  // namespace onnxslim
