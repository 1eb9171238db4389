#pragma once

#include "tensor/tensor.hpp"

// Recipes that lay int8 codes out as an operator stores them.
namespace onnxslim::quantize {

/// As int4, with the same dims and in the same order.
Tensor packedAsInt4(const Tensor& codes);

/// As MatMulNBits takes them: uint8 of [channels, blocks, bytes of a block]. Half the range is added to each code, and
/// the last block of a channel is filled up with the code for 0. `codes` is a matrix.
Tensor packedInBlocks(const Tensor& codes, size_t depthAxis, int bits, int blockSize);

}  // namespace onnxslim::quantize
