#pragma once

#include <variant>

#include "infer/learner.hpp"
#include "rewrite/layouts.hpp"
#include "rewrite/rule.hpp"

namespace onnxslim::attention {

/// Something that is done to the scores between their product and the Softmax.
struct Step {
  enum class Kind : uint8_t { Scale, Add, Subtract, FillWhereTrue, FillWhereFalse, Tanh };

  Kind kind = Kind::Scale;
  double factor = 1;
  /// The addend, or the fill.
  Value* term = nullptr;
  Value* condition = nullptr;
  /// The shape of the scores at this point.
  Shape frame;
};

/// An operand of a matrix product, and the Transpose that makes it [..., rows, size].
struct Factor {
  Value* value = nullptr;
  Ints permutation;
};

/// The nodes around one Softmax, as the graph has them.
struct Spelling {
  Factor query;
  Factor key;
  Factor value;
  /// From the product on.
  std::vector<Step> steps;
  /// The shape of the scores after their product, and after each later node.
  std::vector<Shape> frames;
  /// `Where(IsNaN(p), 0, p)`: a row that is masked whole gives zeros.
  bool zeroesNan = false;
  /// One more score for each head, which takes part in the Softmax but has no value. Usually absent.
  std::optional<Tensor> sinks;
  Value* context = nullptr;
  /// Turns [..., queries, size] into the context.
  Ints contextPermutation;
  std::vector<Node*> nodes;
};

/// The operands through which a node may pass scores on, each with what the node does to them.
std::vector<std::pair<Value*, std::optional<Step>>> waysThrough(const Node& node);

/// Q, K or V as [batch, heads, length, size], from each value that it can be made of.
using Operand = std::vector<Layout>;

/// What the block means.
struct Block {
  Spelling spelling;
  Operand query;
  Operand key;
  Operand value;
  /// Of the result. An operand may have a batch of 1.
  Dim batch;
  int64_t heads = 1;
  /// K and V are given with these; each serves neighboring query heads.
  int64_t keyHeads = 1;
  Dim queries;
  Dim keys;
};

/// Each gives a verdict where there is no block, or none that can be fused.
std::variant<Spelling, Verdict> spellingAt(Node& softmax);
/// What a standard Attention of 4-D operands and no cache stands for. Nothing for any other.
std::optional<Spelling> spellingOf(Node& attention, Patch& patch);
/// Why a Softmax that `spellingAt` does not recognize stays, if it lies between two products at all.
Verdict obstacleAround(const Node& softmax);
/// Gives Q, K, V and all terms the one float type that the fused operator will have.
void unifyTypes(Spelling& spelling, Patch& patch);
/// Adds the fusion's assumptions to `prover`.
std::variant<Block, Verdict> blockOf(Spelling spelling, Learner& prover, const Profile& target);

/// The shape of the context as [..., queries, size].
Shape resultShape(const Spelling& spelling, const Prover& prover);

/// One for each fused operator, in a file of its own.
Verdict lowerToStandardAttention(const Block& block, const Prover& prover, Patch& patch);
Verdict lowerToMultiHeadAttention(const Block& block, const Prover& prover, Patch& patch);
Verdict lowerToGroupQueryAttention(const Block& block, const Prover& prover, Patch& patch);

}  // namespace onnxslim::attention
