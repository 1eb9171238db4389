#include "proto/element_types.hpp"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "proto/schema_of.hpp"
#include "proto/types.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

bool allows(const std::vector<onnx::OpSchema::FormalParameter>& formals, size_t index, DataType type) {
  if (formals.empty()) return false;
  const std::string name = lowerCase(onnx::TensorProto::DataType_Name(static_cast<onnx::TensorProto::DataType>(type)));
  const std::string tensor = "tensor(" + name + ")";
  return std::ranges::any_of(formals[std::min(index, formals.size() - 1)].GetTypes(), [&](const std::string* allowed) {
    return *allowed == tensor || *allowed == "seq(" + tensor + ")";
  });
}

}  // namespace

bool allowsInput(const Node& node, size_t index, DataType type) {
  const onnx::OpSchema* schema = schemaOf(node);
  return schema != nullptr && allows(schema->inputs(), index, type);
}

bool allowsOutput(const Node& node, size_t index, DataType type) {
  const onnx::OpSchema* schema = schemaOf(node);
  return schema != nullptr && allows(schema->outputs(), index, type);
}

void setElementType(Value& value, DataType type) {
  value.fact.type = type;
  if (value.declaredType != DataType::Undefined) value.declaredType = type;
  onnx::ValueInfoProto info;
  if (!info.ParseFromString(value.annotation) || !info.has_type()) return;
  DeclaredType stated = declaredTypeOf(info.type());
  stated.type = type;
  declare(*info.mutable_type(), stated);
  value.annotation = info.SerializeAsString();
}

}  // namespace onnxslim
