#pragma once

#include "fusion/attention/block.hpp"
#include "rewrite/relayout.hpp"
#include "rewrite/shape_builder.hpp"

namespace onnxslim::attention {

/// What lowering one block works with. Its helpers pass null on, and give null where a dim cannot be computed.
struct LoweringContext {
  LoweringContext(const Block& block, const Prover& prover, Patch& patch);

  Value* expand(Value* x, const Shape& target);

  const Block& block;
  const Prover& prover;
  Patch& patch;
  DataType type;
  ShapeBuilder builder;
  Relayout relayout;
};

/// The values to read an operand's sizes off. They lie before its projection, since that may be fused next.
Values sizeSourcesOf(const Operand& operand);

/// All masks and biases of a block as one addend.
struct Bias {
  /// [batch or 1, heads or 1, queries, keys]; null if there is none.
  Value* addend = nullptr;
  /// [batch or 1, 1, queries or 1, 1]: 0 for the rows whose result must be zeros, else 1. May be null.
  Value* liveRows = nullptr;
  /// NaN in the result must become 0.
  bool zeroesNan = false;
};

/// What the operator needs so that a query whose keys are all masked gives what it should.
enum class DeadRows : uint8_t {
  AsTheyAre,
  /// The addend may not hold the lowest finite number.
  AvoidLowest,
  /// Such a query may give any finite numbers.
  Meaningless,
};

/// Equal for all layers that have the same mask, so that it is merged into one. Nothing if a dim cannot be computed.
std::optional<Bias> biasOf(LoweringContext& context, DeadRows rows);

}  // namespace onnxslim::attention
