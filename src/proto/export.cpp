#include "proto/export.hpp"

#include <algorithm>

#include "ir/node_builder.hpp"
#include "ir/walks.hpp"
#include "proto/graph_encoder.hpp"
#include "proto/schema.hpp"
#include "proto/stamps.hpp"
#include "proto/types.hpp"

namespace onnxslim {
namespace {

using Storage = GraphTreeEncoder::Storage;

void encodeOpsets(const Opsets& opsets, google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& entries) {
  for (const auto& [domain, version] : opsets) {
    onnx::OperatorSetIdProto& entry = *entries.Add();
    entry.set_domain(domain);
    entry.set_version(version);
  }
}

void encodeFunction(const Function& function, onnx::FunctionProto& proto, const TensorEncoder& encodeTensor) {
  onnx::GraphProto body;
  GraphTreeEncoder(*function.body, Storage::Nodes, encodeTensor, false).encode(body);
  std::ignore = proto.ParseFromString(function.extras);
  encodeOpsets(function.opsets, *proto.mutable_opset_import());
  for (const onnx::ValueInfoProto& input : body.input()) proto.add_input(input.name());
  for (const onnx::ValueInfoProto& output : body.output()) proto.add_output(output.name());
  *proto.mutable_node() = body.node();
}

void encodeFunctions(Model& model, Graph& caller, onnx::ModelProto& proto, const TensorEncoder& encodeTensor) {
  for (const Function* function : calledFunctions(model, caller))
    encodeFunction(*function, *proto.add_functions(), encodeTensor);
}

/// Lends a node's subgraphs to a stand-in for as long as it lives.
class StandIn {
 public:
  StandIn(Model& model, Node& node) : original_(node), graph_(model.newGraph()) {
    Values inputs = node.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr || isStoredWhenAlone(inputs[i]->type())) continue;
      graph_.inputPorts.push_back({portName("in", i), {Fact::Kind::Tensor, inputs[i]->type()}});
      inputs[i] = graph_.inputs.emplace_back(&model.newValue());
    }
    const NodeBuilder builder(model, graph_);
    copy_ = &builder.draftLike(node, std::move(inputs), node.attributes);
    copy_->name.clear();  // equal nodes then give equal bytes
    builder.addOutputsLike(node, *copy_);
    Values outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == nullptr) continue;
      outputs.push_back(copy_->outputs[i]);
      graph_.outputPorts.push_back({portName("out", i)});
    }
    graph_.add(*copy_);
    graph_.sink->setInputs(std::move(outputs));
    for (Graph* nested : node.subgraphs()) nested->owner = copy_;
  }
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn() {
    for (Graph* nested : original_.subgraphs()) nested->owner = &original_;
    copy_->detach();
  }

  Graph& graph() { return graph_; }

 private:
  Node& original_;
  Graph& graph_;
  Node* copy_;
};

}  // namespace

Skeleton exportModel(Model& model, bool withShapes) {
  Skeleton skeleton;
  skeleton.tensors = model.encodedTensors;
  const TensorEncoder link = [&](onnx::TensorProto& stub, const Tensor& tensor) { skeleton.link(stub, tensor); };
  onnx::ModelProto& proto = skeleton.proto();
  std::ignore = proto.ParseFromString(model.extras);
  proto.set_ir_version(model.irVersion);
  if (model.irVersion >= 3) encodeOpsets(model.opsets, *proto.mutable_opset_import());
  const Storage storage = model.irVersion < 4 ? Storage::ListedInitializers : Storage::Initializers;
  GraphTreeEncoder encoder(*model.graph, storage, link, withShapes);
  for (Value* constant : model.usedConstants()) {
    if (constant->uses().empty()) encoder.keep(*constant);
  }
  encoder.encode(*proto.mutable_graph());
  encodeFunctions(model, *model.graph, proto, link);
  return skeleton;
}

std::string encodeAlone(Model& model, Node& node) {
  StandIn standIn(model, node);
  Opsets opsets = model.opsets;
  // The oldest opset with this version of the operator, so that a runtime older than the model can still run it.
  if (node.version > 0 && node.subgraphs().empty()) opsets = {{node.domain, node.version}};
  opsets.try_emplace("", model.opset() > 0 ? model.opset() : 1);
  onnx::ModelProto proto;
  proto.set_ir_version(std::max<int64_t>(model.irVersion, 4));
  encodeOpsets(opsets, *proto.mutable_opset_import());
  GraphTreeEncoder(standIn.graph(), Storage::Initializers, embed, false).encode(*proto.mutable_graph());
  proto.mutable_graph()->set_name("node");
  encodeFunctions(model, standIn.graph(), proto, embed);
  stampForRuntime(proto);
  return proto.SerializeAsString();
}

}  // namespace onnxslim
