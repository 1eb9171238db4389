#pragma once

#include <deque>
#include <map>
#include <memory_resource>
#include <string>
#include <unordered_map>

#include "ir/graph.hpp"

namespace onnxslim {

/// Operator set versions by domain; the default domain is the empty string.
using Opsets = std::map<std::string, int, std::less<>>;

/// A local function. Its body is never slimmed, because each caller brings other types and attributes.
struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  Opsets opsets;
  Attributes defaults;
  Graph* body = nullptr;
  /// Encoded fields that pass through.
  std::string extras;
  /// Whether equal arguments give equal results.
  bool deterministic = false;
};

/// Owns every graph, node and value, so pointers to them stay valid even after they are erased.
class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  int64_t irVersion = 0;
  Opsets opsets;
  Graph* graph = nullptr;
  std::deque<Function> functions;
  /// Encoded fields that pass through, and the tensors that encoded fields anywhere refer to by index.
  std::string extras;
  std::vector<Tensor> encodedTensors;

  /// The version of the default domain, or 0.
  int opset() const;

  Graph& newGraph();
  /// A node that is in no graph yet and has no outputs.
  Node& newNode(Op op, Values inputs = {});
  Value& newValue(std::string name = {});
  Value& addOutput(Node& node, std::string name = {});
  Value& newConstant(Tensor tensor, std::string name = {});
  /// Equal small constants are one value; a larger one is new each time.
  Value& sharedConstant(const Tensor& tensor);
  /// The value that stands for this small constant from now on: an earlier equal one, or itself.
  Value& share(Value& constant);
  static bool isShareable(const Tensor& tensor) { return tensor.byteSize() <= 1024; }

  Dim newSymbol(std::string name = {}) { return Dim::symbol(symbolCount_++, std::move(name)); }

  /// Ids are below these counts.
  size_t nodeCount() const { return nodes_.size(); }
  size_t valueCount() const { return values_.size(); }
  uint32_t symbolCount() const { return symbolCount_; }
  /// The constants that something reads, oldest first.
  Values usedConstants();

 private:
  Value* findShared(const Tensor& tensor, uint64_t hash) const;

  std::deque<Graph> graphs_;
  /// Side by side, so that a sweep reads memory in order.
  std::pmr::monotonic_buffer_resource nodeMemory_;
  std::pmr::monotonic_buffer_resource valueMemory_;
  std::pmr::deque<Node> nodes_{&nodeMemory_};
  std::pmr::deque<Value> values_{&valueMemory_};
  std::unordered_multimap<uint64_t, Value*> sharedConstants_;
  uint32_t symbolCount_ = 0;
};

/// Whether the node gives the same results whenever its inputs and captures are the same.
bool isDeterministic(const Node& node);

/// A copy of the called function's body with the call's attributes filled in. Its inputs are unbound.
Graph& expandCall(Model& model, Node& call);

}  // namespace onnxslim
