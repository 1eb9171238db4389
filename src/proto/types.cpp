#include "proto/types.hpp"

#include <onnx/onnx_pb.h>

namespace onnxslim {
namespace {

DeclaredType::Axis axisOf(const onnx::TensorShapeProto::Dimension& dim) {
  return {dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : -1, dim.dim_param()};
}

std::string elementName(int32_t type) { return std::string(nameOf(static_cast<DataType>(type))); }

}  // namespace

DeclaredType declaredTypeOf(const onnx::TypeProto& type) {
  const bool isSequence = type.sequence_type().elem_type().has_tensor_type();
  if (!isSequence && !type.has_tensor_type()) {
    return {type.value_case() == onnx::TypeProto::VALUE_NOT_SET ? Fact::Kind::Unknown : Fact::Kind::Other};
  }
  const onnx::TypeProto::Tensor& tensor = (isSequence ? type.sequence_type().elem_type() : type).tensor_type();
  DeclaredType declared{isSequence ? Fact::Kind::Sequence : Fact::Kind::Tensor,
                        static_cast<DataType>(tensor.elem_type())};
  if (tensor.has_shape()) {
    declared.axes.emplace();
    for (const auto& dim : tensor.shape().dim()) declared.axes->push_back(axisOf(dim));
  }
  return declared;
}

void declare(onnx::TypeProto& type, const DeclaredType& declared) {
  const bool isSequence = declared.kind == Fact::Kind::Sequence;
  if (!isSequence && declared.kind != Fact::Kind::Tensor) return;
  auto& tensor = *(isSequence ? type.mutable_sequence_type()->mutable_elem_type() : &type)->mutable_tensor_type();
  if (declared.type != DataType::Undefined) tensor.set_elem_type(static_cast<int32_t>(declared.type));
  if (!declared.axes) return tensor.clear_shape();
  auto& dims = *tensor.mutable_shape()->mutable_dim();
  if (dims.size() != std::ssize(*declared.axes)) dims.Clear();
  int index = 0;
  for (const DeclaredType::Axis& axis : *declared.axes) {
    auto& dim = index < dims.size() ? dims[index] : *dims.Add();
    ++index;
    if (axisOf(dim) == axis) continue;
    dim.clear_value();
    if (axis.size >= 0) {
      dim.set_dim_value(axis.size);
    } else if (!axis.name.empty()) {
      dim.set_dim_param(axis.name);
    }
  }
}

DeclaredType declaredTypeOf(const Fact& fact, const std::function<std::string(const Dim&)>& nameOf) {
  DeclaredType declared{fact.kind, fact.type};
  if (!fact.shape) return declared;
  declared.axes.emplace();
  for (const Dim& dim : *fact.shape) {
    declared.axes->push_back({dim.constant().value_or(-1), dim.isKnown() && !dim.isConstant() ? nameOf(dim) : ""});
  }
  return declared;
}

std::string describeType(const onnx::TypeProto& type) {
  if (type.has_tensor_type()) return elementName(type.tensor_type().elem_type());
  if (type.has_sparse_tensor_type()) return "sparse<" + elementName(type.sparse_tensor_type().elem_type()) + ">";
  if (type.has_sequence_type()) return "sequence<" + describeType(type.sequence_type().elem_type()) + ">";
  if (type.has_optional_type()) return "optional<" + describeType(type.optional_type().elem_type()) + ">";
  if (!type.has_map_type()) return "unknown";
  return "map<" + elementName(type.map_type().key_type()) + ", " + describeType(type.map_type().value_type()) + ">";
}

}  // namespace onnxslim
