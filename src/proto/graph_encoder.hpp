#pragma once

#include <onnx/onnx_pb.h>

#include <unordered_map>

#include "ir/model.hpp"
#include "proto/attributes.hpp"
#include "proto/names.hpp"
#include "proto/stated_types.hpp"

namespace onnxslim {

/// Encodes one graph with those nested in it. It decides where each constant is stored and what each value is called.
class GraphTreeEncoder {
 public:
  /// Where constants can be stored.
  enum class Storage : uint8_t {
    Initializers,
    /// Before IR version 4, an initializer must also be an input.
    ListedInitializers,
    /// A function has no initializers.
    Nodes,
  };

  /// Without `withShapes` no inferred shapes are written.
  GraphTreeEncoder(Graph& root, Storage storage, TensorEncoder encodeTensor, bool withShapes);

  /// Stores a constant in the root if no graph reads it.
  void keep(Value& constant);
  void encode(onnx::GraphProto& proto);

 private:
  /// Values are visited in about the order of their ids, and so is the table then.
  struct ById {
    size_t operator()(const Value* value) const { return value->id; }
  };

  void placeConstants(Graph& graph);
  void encode(Graph& graph, onnx::GraphProto& proto, const NameScope& outer);
  std::vector<std::string> nameValues(Graph& graph, NameScope& scope);
  bool canCarryPortName(const Value& value, const Graph& graph) const;
  void encodeConstant(const Value& constant, const std::string& name, onnx::GraphProto& proto);
  void encodeNode(const Node& node, onnx::NodeProto& proto, const NameScope& scope);
  void encodeOutputs(const Graph& graph, const std::vector<std::string>& names, onnx::GraphProto& proto);
  void describe(const Value& value, onnx::GraphProto& proto);

  Graph& root_;
  Storage storage_;
  TensorEncoder encodeTensor_;
  StatedTypes types_;
  NameScope pinnedNames_;
  std::unordered_map<const Value*, const Graph*> homes_;
  std::unordered_map<const Graph*, std::vector<const Value*>> constants_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<const Value*, std::string, ById> names_{&memory_};
};

}  // namespace onnxslim
