#include "proto/skeleton.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "proto/each_node.hpp"
#include "proto/stamps.hpp"
#include "proto/types.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

void describe(onnx::TensorProto& proto, const Tensor& tensor) {
  proto.set_data_type(static_cast<int32_t>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.dims().begin(), tensor.dims().end());
}

PortSummary summarize(const onnx::ValueInfoProto& info) {
  PortSummary port{info.name(), describeType(info.type())};
  if (const DeclaredType declared = declaredTypeOf(info.type()); declared.axes) {
    port.shape.emplace();
    for (const DeclaredType::Axis& axis : *declared.axes) {
      port.shape->push_back(axis.size >= 0 ? PortSummary::Axis(axis.size) : PortSummary::Axis(axis.name));
    }
  }
  return port;
}

}  // namespace

Skeleton::Skeleton() {
  // An arena frees a graph of any size at once.
  auto arena = std::make_shared<google::protobuf::Arena>();
  proto_ = {arena, google::protobuf::Arena::Create<onnx::ModelProto>(arena.get())};
}

void Skeleton::link(onnx::TensorProto& stub, Tensor tensor) {
  const uint64_t index = tensors.size();
  describe(stub, tensor);
  stub.set_raw_data(std::string(reinterpret_cast<const char*>(&index), sizeof(index)));
  tensors.push_back(std::move(tensor));
}

Skeleton deepCopy(const Skeleton& skeleton) {
  Skeleton copy;
  copy.tensors = skeleton.tensors;
  copy.proto() = skeleton.proto();
  return copy;
}

const Tensor* tensorOf(const onnx::TensorProto& stub, const std::vector<Tensor>& tensors) {
  uint64_t index = 0;
  if (stub.raw_data().size() != sizeof(index)) return nullptr;
  std::memcpy(&index, stub.raw_data().data(), sizeof(index));
  return &tensors.at(index);
}

void embed(onnx::TensorProto& proto, const Tensor& tensor) {
  describe(proto, tensor);
  if (tensor.type() == DataType::String) {
    proto.clear_raw_data();
    for (std::string& text : tensor.strings()) proto.add_string_data(std::move(text));
    return;
  }
  std::string& raw = *proto.mutable_raw_data();
  raw.resize(tensor.byteSize());
  tensor.source()->read(0, std::as_writable_bytes(std::span(raw)));
}

ModelSummary summarize(const Skeleton& skeleton) {
  const onnx::ModelProto& model = skeleton.proto();
  ModelSummary summary;
  forEachNode(model, [&](const onnx::NodeProto& node) {
    ++summary.nodes;
    ++summary.ops[node.op_type()];
  });
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    summary.opsets[opset.domain().empty() ? "ai.onnx" : opset.domain()] = opset.version();
  }
  std::set<std::string_view> weights;
  for (const onnx::TensorProto& tensor : model.graph().initializer()) weights.insert(tensor.name());
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (!weights.contains(input.name())) summary.inputs.push_back(summarize(input));
  }
  for (const onnx::ValueInfoProto& output : model.graph().output()) summary.outputs.push_back(summarize(output));
  return summary;
}

std::string whyOpaque(const Skeleton& skeleton) {
  const onnx::ModelProto& model = skeleton.proto();
  if (std::string why = whyTooNew(model); !why.empty()) return why;
  if (std::ranges::any_of(skeleton.tensors, [](const Tensor& tensor) { return !isKnown(tensor.type()); })) {
    return "it holds a tensor type that is newer than this build";
  }
  // These refer to values by name from outside the data flow.
  bool trains = model.training_info_size() > 0;
  forEachNode(model, [&](const onnx::NodeProto& node) { trains |= node.domain() == "ai.onnx.preview.training"; });
  if (trains) return "it describes training";
  return model.configuration_size() > 0 ? "it is sharded over devices" : "";
}

std::vector<std::string> resultNames(const Skeleton& skeleton) {
  std::vector<std::string> names;
  for (const onnx::NodeProto& node : skeleton.proto().graph().node()) {
    names.insert(names.end(), node.output().begin(), node.output().end());
  }
  return names;
}

Skeleton withOutputs(const Skeleton& skeleton, const std::vector<std::string>& names) {
  Skeleton copy = deepCopy(skeleton);
  onnx::GraphProto& graph = *copy.proto().mutable_graph();
  std::set<std::string> outputs;
  for (const onnx::ValueInfoProto& output : graph.output()) outputs.insert(output.name());
  for (const std::string& name : names) {
    if (outputs.insert(name).second) graph.add_output()->set_name(name);
  }
  return copy;
}

}  // namespace onnxslim
