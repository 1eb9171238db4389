#pragma once

#include <deque>
#include <map>
#include <memory_resource>
#include <string>
#include <unordered_map>

#include "ir/graph.hpp"
#include "ir/origins.hpp"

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

/// How far inference has got with a model.
enum class FactState : uint8_t {
  None,
  /// What is known is true, but the graph has changed since.
  Partial,
  Complete,
};

struct ModelClone;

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
  Origins origins;
  FactState facts = FactState::None;
  /// The file declared a dim of an input as -1, and ONNX's checker passed it all the same.
  bool passedWithNegativeDim = false;
  /// The version of an operator that an opset holds, or 0. The importer sets this, because the IR knows no schemas.
  int (*schemaVersion)(const std::string& domain, const std::string& type, int opset) = nullptr;

  /// An independent copy with the same facts, which is exported to the same bytes. Weights are shared, since they never
  /// change. Erased nodes, uncalled functions, the expansions of calls and the origins are left out.
  ModelClone clone();
  /// The same for some nodes, which may be of several graphs and must be in an order that can run. What they read from
  /// other nodes becomes an input. The caller gives the new graph its ports.
  ModelClone clonePart(std::span<Node* const> nodes, const Values& outputs);

  /// The version of the default domain, or 0.
  int opset() const;

  Graph& newGraph();
  /// A bare node, in no graph and without outputs. All but the importer make nodes with a NodeBuilder.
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

  Node& node(uint32_t id) { return nodes_[id]; }
  Value& value(uint32_t id) { return values_[id]; }
  /// Ids are below these counts.
  size_t nodeCount() const { return nodes_.size(); }
  size_t valueCount() const { return values_.size(); }
  uint32_t symbolCount() const { return symbolCount_; }
  /// The constants that something reads, oldest first.
  Values usedConstants();

 private:
  ModelClone emptyClone() const;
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

/// For each id in one model, the id of the same node or value in another.
struct IdMap {
  static constexpr uint32_t kNone = UINT32_MAX;

  std::vector<uint32_t> nodes;
  std::vector<uint32_t> values;
};

struct ModelClone {
  std::unique_ptr<Model> model;
  IdMap toClone;
  IdMap toOriginal;
};

/// Whether the node gives the same results whenever its inputs and captures are the same.
bool isDeterministic(const Node& node);

/// A copy of the called function's body with the call's attributes filled in. Its inputs are unbound.
Graph& expandCall(Model& model, Node& call);

}  // namespace onnxslim
