#include "proto/standard_body.hpp"

#include <algorithm>

#include "proto/attributes.hpp"
#include "proto/import.hpp"
#include "proto/schema_of.hpp"
#include "proto/stamps.hpp"
#include "proto/types.hpp"

namespace onnxslim {
namespace {

onnx::NodeProto callOf(const Node& node) {
  onnx::NodeProto call;
  call.set_op_type(node.type);
  for (const Value* input : node.inputs()) call.add_input(input != nullptr ? "in" : "");
  for (const Value* output : node.outputs) call.add_output(output != nullptr ? "out" : "");
  for (const Attribute& attribute : node.attributes) encodeAttribute(attribute, *call.add_attribute(), embed, {});
  return call;
}

/// Of the opsets that have a body, the newest whose operators the runtime knows too.
int bestOf(const std::vector<int>& opsets) {
  const auto tooNew = std::ranges::upper_bound(opsets, kNewestRuntimeOpset);
  return tooNew == opsets.begin() ? opsets.front() : *std::prev(tooNew);
}

std::optional<onnx::FunctionProto> functionFor(const Node& node, const onnx::NodeProto& call,
                                               const onnx::OpSchema& schema) {
  if (schema.HasFunction()) return *schema.GetFunction(bestOf(schema.function_opset_versions()));
  if (!schema.HasContextDependentFunction()) return std::nullopt;
  std::vector<onnx::TypeProto> types(node.inputs().size());
  for (size_t i = 0; i < types.size(); ++i) {
    if (node.input(i) == nullptr) continue;
    if (!isKnown(node.input(i)->type())) return std::nullopt;
    declare(types[i], {Fact::Kind::Tensor, node.input(i)->type()});
  }
  onnx::FunctionProto function;
  const bool isBuilt = schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), function,
                                                            bestOf(schema.context_dependent_function_opset_versions()));
  return isBuilt ? std::optional(function) : std::nullopt;
}

void fillInAttributes(onnx::NodeProto& node, const onnx::NodeProto& call, const onnx::OpSchema& schema) {
  const auto attributes = std::exchange(*node.mutable_attribute(), {});
  for (const onnx::AttributeProto& attribute : attributes) {
    const onnx::AttributeProto* source = &attribute;
    if (const std::string& name = attribute.ref_attr_name(); !name.empty()) {
      const auto given = std::ranges::find(call.attribute(), name, &onnx::AttributeProto::name);
      source = given != call.attribute().end() ? &*given : &schema.attributes().at(name).default_value;
    }
    if (!source->has_type()) continue;
    onnx::AttributeProto& filled = *node.add_attribute() = *source;
    filled.set_name(attribute.name());
  }
}

/// libonnx writes the few numbers of a body into the typed fields.
Tensor tensorInBody(const onnx::TensorProto& proto) {
  const auto type = static_cast<DataType>(proto.data_type());
  const Ints dims(proto.dims().begin(), proto.dims().end());
  if (proto.has_raw_data()) {
    const auto raw = std::as_bytes(std::span(proto.raw_data()));
    return {type, dims, ownBytes(Bytes(raw.begin(), raw.end()))};
  }
  std::vector<double> numbers(proto.float_data().begin(), proto.float_data().end());
  numbers.insert(numbers.end(), proto.double_data().begin(), proto.double_data().end());
  if (!numbers.empty()) return Tensor::ofNumbers(type, dims, numbers);
  Ints integers(proto.int64_data().begin(), proto.int64_data().end());
  integers.insert(integers.end(), proto.int32_data().begin(), proto.int32_data().end());
  const bool holdsBits = type == DataType::Float16 || type == DataType::Bfloat16;
  return {type, dims, Tensor::ofIntegers(holdsBits ? DataType::Uint16 : type, dims, integers).source()};
}

}  // namespace

std::unique_ptr<Model> standardBodyOf(const Node& node) {
  const onnx::OpSchema* schema = node.version > 0 && node.subgraphs().empty() ? schemaOf(node) : nullptr;
  if (schema == nullptr) return nullptr;
  const onnx::NodeProto call = callOf(node);
  const auto function = functionFor(node, call, *schema);
  if (!function) return nullptr;
  Skeleton skeleton;
  skeleton.proto().set_ir_version(onnx::IR_VERSION);
  *skeleton.proto().mutable_opset_import() = function->opset_import();
  onnx::GraphProto& graph = *skeleton.proto().mutable_graph();
  for (const std::string& name : function->input()) graph.add_input()->set_name(name);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.output(i) != nullptr) graph.add_output()->set_name(function->output(static_cast<int>(i)));
  }
  *graph.mutable_node() = function->node();
  for (onnx::NodeProto& part : *graph.mutable_node()) {
    fillInAttributes(part, call, *schema);
    for (onnx::AttributeProto& attribute : *part.mutable_attribute()) {
      if (attribute.has_g()) return nullptr;  // control flow is no simpler than any operator
      if (!attribute.has_t()) continue;
      const Tensor tensor = tensorInBody(attribute.t());
      attribute.mutable_t()->Clear();
      skeleton.link(*attribute.mutable_t(), tensor);
    }
  }
  return importModel(std::move(skeleton), false).model;
}

}  // namespace onnxslim
