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

constexpr auto kStrip = [](auto& proto) {
  proto.clear_doc_string();
  proto.clear_metadata_props();
};

void stripAttribute(onnx::AttributeProto& attribute) {
  attribute.clear_doc_string();
  if (attribute.has_t()) kStrip(*attribute.mutable_t());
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

void stripValue(Value& value) {
  editEncoded<onnx::ValueInfoProto>(value.annotation, kStrip);
  editEncoded<onnx::TensorProto>(value.tensorExtras, kStrip);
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

void stripMetadata(Model& model) {
  editEncoded<onnx::ModelProto>(model.extras, [](onnx::ModelProto& proto) { proto.clear_doc_string(); });
  for (Value* constant : model.usedConstants()) stripValue(*constant);
  forEachGraphAndBody(model, [](Graph& graph) {
    editEncoded<onnx::GraphProto>(graph.extras, kStrip);
    forEachValue(graph, stripValue);
    forEachPort(graph, [](Port& port) { editEncoded<onnx::ValueInfoProto>(port.annotation, kStrip); });
    for (Node* node : graph.nodes()) {
      editEncoded<onnx::NodeProto>(node->extras, kStrip);
      for (Attribute& attribute : node->attributes) editEncoded<onnx::AttributeProto>(attribute.extras, stripAttribute);
    }
  });
  for (Function& function : model.functions) {
    editEncoded<onnx::FunctionProto>(function.extras, [](onnx::FunctionProto& proto) {
      kStrip(proto);
      for (onnx::ValueInfoProto& info : *proto.mutable_value_info()) kStrip(info);
      for (onnx::AttributeProto& attribute : *proto.mutable_attribute_proto()) stripAttribute(attribute);
    });
  }
}

}  // namespace onnxslim
