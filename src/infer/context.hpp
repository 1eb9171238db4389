#pragma once

#include "infer/learner.hpp"
#include "infer/operands.hpp"

namespace onnxslim {

/// What an operator's inference rule reads and fills in. A rule leaves unknown whatever it cannot prove.
struct InferContext {
  const Node& node;
  Learner prover;
  /// One for each output, and never empty.
  std::vector<Fact> results;

  /// These three take any index, also of an omitted input.
  const Fact& fact(size_t input) const;
  DataType type(size_t input = 0) const { return fact(input).type; }
  const Shape* shape(size_t input = 0) const {
    return node.input(input) != nullptr ? node.input(input)->shape() : nullptr;
  }

  /// The dim of an input, counted from the end if `axis` is negative; unknown if there is none.
  Dim dim(size_t input, int64_t axis) const;
  /// How many keys an attention's cache holds; 0 if it has none.
  Dim pastLength() const;
  /// Learns that the two caches of an attention have one length, and the batch of the queries.
  void requireFittingCache();

  /// Sets a result to a tensor of the first input's type.
  Fact& give(std::optional<Shape> shape, size_t output = 0) { return giveAs(type(), std::move(shape), output); }
  Fact& giveAs(DataType type, std::optional<Shape> shape, size_t output = 0);
  void giveLikeInput(size_t output = 0) { give(fact(0).shape, output); }

  std::optional<Shape> broadcast(const Shape* a, const Shape* b);
};

/// Each knows a family of operators, and returns false for any other.
bool inferElementwise(InferContext& context);
bool inferLayout(InferContext& context);
bool inferIndexing(InferContext& context);
bool inferLayer(InferContext& context);
bool inferSequence(InferContext& context);
bool inferMicrosoft(InferContext& context);

/// For an operator whose dims libonnx cannot be trusted with.
std::optional<Shape> undisputedShape(InferContext& context, size_t output);

/// The shape of a matrix product by NumPy's rules.
std::optional<Shape> matMulShape(InferContext& context, const Shape* a, const Shape* b);
std::optional<Shape> convShape(InferContext& context, size_t weightInput);

/// What holds for a value that is sometimes the one and sometimes the other.
Fact eitherOf(const Fact& a, const Prover& whenA, const Fact& b, const Prover& whenB);

}  // namespace onnxslim
