#include "proto/history.hpp"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>

#include "proto/attributes.hpp"
#include "proto/schema.hpp"
#include "proto/skeleton.hpp"
#include "proto/types.hpp"

namespace onnxslim {
namespace {

constexpr auto kLikelyTypes = std::to_array<std::pair<std::string_view, DataType>>({
    {"tensor(float)", DataType::Float},
    {"tensor(int64)", DataType::Int64},
    {"tensor(uint8)", DataType::Uint8},
    {"tensor(int32)", DataType::Int32},
    {"tensor(bool)", DataType::Bool},
});

DataType likelyType(const Node& node, size_t index, const onnx::OpSchema* schema) {
  if (schema == nullptr || schema->inputs().empty()) return DataType::Float;
  const auto formal = [&](size_t i) -> const auto& {
    return schema->inputs()[std::min(i, schema->inputs().size() - 1)];
  };
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const bool isTyped = node.input(i) != nullptr && isKnown(node.input(i)->type());
    if (isTyped && formal(i).GetTypeStr() == formal(index).GetTypeStr()) return node.input(i)->type();
  }
  for (const auto& likely : kLikelyTypes) {
    const auto isIt = [&](const std::string* allowed) { return *allowed == likely.first; };
    if (std::ranges::any_of(formal(index).GetTypes(), isIt)) return likely.second;
  }
  return DataType::Float;
}

/// Only the type of a tensor attribute matters to the choice of a kernel, so a large one stays unread.
void embedSample(onnx::TensorProto& proto, const Tensor& tensor) {
  embed(proto, Model::isShareable(tensor) ? tensor : Tensor(tensor.type(), {0}, ownBytes({})));
}

}  // namespace

std::vector<int> versionsOf(const std::string& type) {
  std::vector<int> versions;
  int opset = newestOpset(kOnnx).value_or(0);
  while (const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(type, opset)) {
    versions.insert(versions.begin(), schema->since_version());
    opset = schema->since_version() - 1;
  }
  return versions;
}

bool isDefinedByFunction(const std::string& type, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(type, opset);
  return schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction());
}

std::string encodeProbe(const Node& node, int opset) {
  onnx::ModelProto model;
  model.set_ir_version(std::max<int64_t>(irVersionFor(opset), 4));
  model.add_opset_import()->set_version(opset);
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("probe");
  onnx::NodeProto& proto = *graph.add_node();
  proto.set_op_type(node.type);
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.type, opset);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    proto.add_input(node.input(i) != nullptr ? "in" + std::to_string(i) : "");
    if (node.input(i) == nullptr) continue;
    const Fact& fact = node.input(i)->fact;
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(proto.input(static_cast<int>(i)));
    declare(*input.mutable_type(), {fact.kind == Fact::Kind::Sequence ? fact.kind : Fact::Kind::Tensor,
                                    isKnown(fact.type) ? fact.type : likelyType(node, i, schema)});
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    proto.add_output(node.output(i) != nullptr ? "out" + std::to_string(i) : "");
    if (node.output(i) != nullptr) graph.add_output()->set_name(proto.output(static_cast<int>(i)));
  }
  for (const Attribute& attribute : node.attributes) {
    if (std::holds_alternative<AttributeReference>(attribute.content)) continue;
    encodeAttribute(attribute, *proto.add_attribute(), embedSample, {});
  }
  return model.SerializeAsString();
}

}  // namespace onnxslim
