#include "proto/full_check.hpp"

#include <onnx/shape_inference/implementation.h>

#include <algorithm>

#include "proto/export.hpp"

namespace onnxslim {
namespace {

/// Inference reads only small operands, so weights stay where they are.
void fillStub(onnx::TensorProto& stub, const Skeleton& skeleton) {
  constexpr uint64_t kLargest = 4096;
  const Tensor* tensor = tensorOf(stub, skeleton.tensors);
  if (tensor == nullptr) return;
  if (tensor->byteSize() <= kLargest) return embed(stub, *tensor);
  stub.clear_raw_data();
  stub.set_data_location(onnx::TensorProto::EXTERNAL);
}

void fillStubs(onnx::GraphProto& graph, const Skeleton& skeleton);

void fillStubs(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, const Skeleton& skeleton) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) fillStub(*attribute.mutable_t(), skeleton);
      if (attribute.has_g()) fillStubs(*attribute.mutable_g(), skeleton);
    }
  }
}

void fillStubs(onnx::GraphProto& graph, const Skeleton& skeleton) {
  for (onnx::TensorProto& stub : *graph.mutable_initializer()) fillStub(stub, skeleton);
  fillStubs(*graph.mutable_node(), skeleton);
}

bool passesStrictly(Skeleton skeleton) {
  fillStubs(*skeleton.proto().mutable_graph(), skeleton);
  for (onnx::FunctionProto& function : *skeleton.proto().mutable_functions())
    fillStubs(*function.mutable_node(), skeleton);
  try {
    const onnx::ShapeInferenceOptions strict(true, 1);
    onnx::shape_inference::InferShapes(skeleton.proto(), onnx::OpSchemaRegistry::Instance(), strict);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

bool declaresNegativeDim(const Port& port) {
  onnx::ValueInfoProto info;
  if (!port.declared.axes || !info.ParseFromString(port.annotation)) return false;
  // An edit may have given the axis a size or a name since.
  const auto& dims = info.type().tensor_type().shape().dim();
  if (dims.size() != std::ssize(*port.declared.axes)) return false;
  for (int i = 0; i < dims.size(); ++i) {
    if (dims[i].dim_value() < 0 && (*port.declared.axes)[i] == DeclaredType::Axis()) return true;
  }
  return false;
}

bool passesWithNegativeDim(const Skeleton& file) {
  const auto hasNegativeDim = [](const onnx::ValueInfoProto& input) {
    return std::ranges::any_of(input.type().tensor_type().shape().dim(),
                               [](const auto& dim) { return dim.dim_value() < 0; });
  };
  return std::ranges::any_of(file.proto().graph().input(), hasNegativeDim) && passesStrictly(deepCopy(file));
}

bool passesStrictInference(Model& model) { return passesStrictly(exportModel(model, true)); }

}  // namespace onnxslim
