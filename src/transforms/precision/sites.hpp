#pragma once

#include <string>
#include <vector>

#include "ir/model.hpp"

namespace onnxslim::precision {

/// Inputs and outputs that change their float type together or not at all: those of one node, the ends of one value
/// that an If, Loop or Scan hands on, or one port of the model.
struct Site {
  enum class Kind : uint8_t { Operator, ControlFlowValue, ModelPort };

  Kind kind = Kind::Operator;
  /// Null for a port of the model.
  Node* node = nullptr;
  std::vector<Use> reads;
  Values results;
  /// Those that declare its type.
  std::vector<Port*> ports;
  /// Why it keeps its type, or empty if it may change.
  std::string obstacle;

  void keep(const std::string& reason) {
    if (obstacle.empty()) obstacle = reason;
  }
};

/// Every place at which an inferred model reads or gives a value of the type `from`, in an order that can run.
class Sites {
 public:
  /// In place of an index: a place that takes only `from`, and a read that takes either type.
  static constexpr size_t kFixed = SIZE_MAX;
  static constexpr size_t kEither = SIZE_MAX - 1;

  Sites(Model& model, DataType from, DataType to);

  DataType from() const { return from_; }
  DataType to() const { return to_; }
  std::vector<Site>& all() { return sites_; }
  const std::vector<Site>& all() const { return sites_; }
  /// The tensors and sequences of the type `from` that are not constants.
  const Values& values() const { return values_; }

  size_t ofResult(const Value& value) const { return results_[value.id]; }
  size_t ofRead(const Use& use) const;
  /// Null for `kFixed` and `kEither`.
  Site* find(size_t index) { return index < sites_.size() ? &sites_[index] : nullptr; }

 private:
  bool concerns(const Value* value) const { return value != nullptr && value->fact.type == from_; }
  void add(Site site);
  void addGraph(Graph& graph, bool isOpaque);
  void addOperator(Node& node, bool isOpaque);
  void addControlFlow(Node& node);
  void addIteration(Node& node, size_t firstState, size_t firstResult, size_t states);
  void addBoundary(Site site);
  void setRead(const Use& use, size_t site);

  DataType from_;
  DataType to_;
  std::vector<Site> sites_;
  Values values_;
  std::vector<size_t> results_;
  std::vector<std::vector<size_t>> reads_;
};

/// Gives only elements of its float inputs, in other places.
inline bool movesOrCasts(const Node& node) { return onlyMoves(node.op) || node.op == Op::Cast; }

/// The input that goes into a softmax: that of a Softmax, or the bias of a fused attention.
std::optional<size_t> softmaxInputOf(const Node& node);

}  // namespace onnxslim::precision
