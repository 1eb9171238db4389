#include "proto/annotations.hpp"

#include <onnx/onnx_pb.h>

#include "proto/types.hpp"

namespace onnxslim {
namespace {

template <typename Proto, typename Edit>
void editEncoded(std::string& encoded, Edit edit) {
  Proto proto;
  if (encoded.empty() || !proto.ParseFromString(encoded)) return;
  edit(proto);
  encoded = proto.SerializeAsString();
}

void clearDims(DeclaredType& type) {
  if (type.axes) type.axes.emplace(type.axes->size());
}

void clearStatedDims(onnx::ValueInfoProto& info) {
  if (!info.has_type()) return;
  DeclaredType type = declaredTypeOf(info.type());
  clearDims(type);
  declare(*info.mutable_type(), type);
}

void forEachGraphAndBody(Model& model, const std::function<void(Graph&)>& visit) {
  forEachGraph(*model.graph, visit);
  for (const Function& function : model.functions) forEachGraph(*function.body, visit);
}

void forEachValue(const Graph& graph, const std::function<void(Value&)>& visit) {
  for (Value* input : graph.inputs) visit(*input);
  for (const Node* node : graph.nodes()) {
    for (Value* output : node->outputs) {
      if (output != nullptr) visit(*output);
    }
  }
}

void forEachPort(Graph& graph, const std::function<void(Port&)>& visit) {
  for (Port& port : graph.inputPorts) visit(port);
  for (Port& port : graph.outputPorts) visit(port);
}

}  // namespace

DeclaredType annotatedType(const Value& value) {
  onnx::ValueInfoProto info;
  return info.ParseFromString(value.annotation) ? declaredTypeOf(info.type()) : DeclaredType();
}

void clearInnerDims(Model& model) {
  forEachGraphAndBody(model, [&](Graph& graph) {
    forEachValue(graph, [](Value& value) { editEncoded<onnx::ValueInfoProto>(value.annotation, clearStatedDims); });
    if (&graph != model.graph) forEachPort(graph, [](Port& port) { clearDims(port.declared); });
  });
  for (Function& function : model.functions) {
    editEncoded<onnx::FunctionProto>(function.extras, [](onnx::FunctionProto& proto) {
      for (onnx::ValueInfoProto& info : *proto.mutable_value_info()) clearStatedDims(info);
    });
  }
}

}  // namespace onnxslim
