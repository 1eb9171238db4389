#pragma once

#include "rewrite/patch.hpp"

namespace onnxslim::attention {

/// One product that gives Q, K and V side by side.
struct PackedProjections {
  Value* x = nullptr;
  /// `x` is [length, batch, width].
  bool isLengthFirst = false;
  Tensor weight;
  /// Zeros where a product had none.
  Tensor bias;
  bool hasBias = false;
  Ints widths;
  /// The products that it stands for.
  std::vector<Node*> products;
};

/// Nothing unless the node's first three inputs are columns of products of one value with constant weights.
std::optional<PackedProjections> packedProjectionsOf(const Node& attention, const Prover& prover);

}  // namespace onnxslim::attention
