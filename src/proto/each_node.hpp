#pragma once

#include <onnx/onnx_pb.h>

#include <functional>

namespace onnxslim {

using NodeVisitor = std::function<void(const onnx::NodeProto&)>;

/// Visits the nodes, and those of their subgraphs.
inline void forEachNode(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, const NodeVisitor& visit) {
  for (const onnx::NodeProto& node : nodes) {
    visit(node);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) forEachNode(attribute.g().node(), visit);
      for (const onnx::GraphProto& graph : attribute.graphs()) forEachNode(graph.node(), visit);
    }
  }
}

/// The nodes of local functions are among them.
inline void forEachNode(const onnx::ModelProto& model, const NodeVisitor& visit) {
  forEachNode(model.graph().node(), visit);
  for (const onnx::FunctionProto& function : model.functions()) forEachNode(function.node(), visit);
}

}  // namespace onnxslim
