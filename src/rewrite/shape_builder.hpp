#pragma once

#include <unordered_map>

#include "rewrite/patch.hpp"

namespace onnxslim {

/// Computes given dims at run time with few nodes, and builds nothing twice.
class ShapeBuilder {
 public:
  /// An int64 or int32 list, or scalar, of resolved dims.
  struct Request {
    Shape elements;
    bool isScalar = false;
    DataType type = DataType::Int64;
    bool operator==(const Request&) const = default;
  };

  struct Plan {
    int cost = 0;
    std::function<Value*()> build;
  };

  /// What it costs, beside the node itself, to read a tensor's shape.
  enum Penalty : uint8_t {
    kInput = 0,
    /// A fusion can swallow it only if nothing reads its shape.
    kIntermediate = 1,
    /// Nothing needs its elements, so it would be computed for its shape alone.
    kOtherwiseUnused = 12,
  };

  /// The inputs of the patch's graph and of those around it are on offer from the start.
  ShapeBuilder(Patch& patch, const Prover& prover);

  /// The request that a value would answer, if all its elements are known and not all are constant.
  std::optional<Request> requestFor(const Value& value) const;

  /// The value may be read from now on: as it is if it holds dims, and for its shape otherwise.
  void offer(Value* value, Penalty penalty = kIntermediate);
  /// Offers the dims that the few nodes above a value read.
  void offerBehind(Value* value);
  /// Takes note of how a node computes dims from others, which may be shorter than their polynomials.
  void study(const Node& node);

  std::optional<Plan> plan(const Request& request);
  /// Null if it cannot be done.
  Value* list(const Shape& elements);

 private:
  struct Source {
    Value* tensor;
    Shape shape;
    int penalty;
  };
  struct Formula {
    Op op;
    Shape operands;
    Attributes attributes;
  };
  struct RequestHash {
    size_t operator()(const Request& request) const { return DimHash()(request.elements); }
  };
  using Maybe = std::optional<Plan>;

  Maybe search(const Request& request);
  Maybe searchAnew(const Request& request);
  Maybe fromSource(const Source& source, const Request& request);
  Maybe fromSources(const Request& request);
  Maybe fromOtherRank(const Request& request);
  Maybe fromFormula(const Formula& formula, bool isScalar);
  Maybe fromParts(const Shape& elements);
  std::optional<Formula> formulaOf(const Dim& dim) const;
  Plan remembered(const Request& request, Plan plan);

  Patch& patch_;
  const Prover& prover_;
  std::unordered_map<Request, Value*, RequestHash> built_;
  std::unordered_map<Dim, Source, DimHash> sourceOfDim_;
  std::unordered_map<Shape, Source, DimHash> sourceOfShape_;
  std::unordered_map<Dim, Formula, DimHash> studied_;
  /// Of the search under way. An entry is empty while it is being searched for, which breaks circles.
  std::unordered_map<Request, Maybe, RequestHash> searched_;
};

}  // namespace onnxslim
