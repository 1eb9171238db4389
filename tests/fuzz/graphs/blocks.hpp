#pragma once

#include "graphs/builder.hpp"

// A block adds a few nodes that read `x`, and gives their result. One that does not fit `x` gives `x` back.
namespace onnxslim::fuzz {

using Block = Flow (*)(Builder&, const Flow& x);
using Blocks = std::vector<Block>;

/// Shape arithmetic and data movement.
Blocks shapeBlocks();
Blocks layoutBlocks();
/// Scalar factors, no-ops, casts and activations: all keep the shape.
Blocks elementwiseBlocks();
/// Convolutions, matrix products and norms.
Blocks layerBlocks();
/// Branches and loops, live and dead, and local functions.
Blocks controlBlocks();
/// Clamps, reductions, products and other formulas that have a shorter form.
Blocks algebraBlocks();
/// Layouts around operators that have axes, and what surrounds the convolutions of vision models.
Blocks imageBlocks();
/// Quantized layers, and stretches in fp16.
Blocks precisionBlocks();

/// Layers between Quantize/Dequantize pairs. If `x` is not exact, only weights are quantized.
Flow quantized(Builder& b, const Flow& input);
/// `x` must be [N, S, width], with a width that 4 divides.
Flow attention(Builder& b, const Flow& x);
/// Maps the last axis, which must be static, to this width.
Flow linear(Builder& b, const Flow& x, int64_t width);

}  // namespace onnxslim::fuzz
