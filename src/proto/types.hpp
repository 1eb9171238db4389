#pragma once

#include <functional>
#include <string>

#include "ir/fact.hpp"

namespace onnx {
class TypeProto;
}

namespace onnxslim {

DeclaredType declaredTypeOf(const onnx::TypeProto& type);
/// Writes a tensor or sequence type. Dims that already say the same keep their other fields.
void declare(onnx::TypeProto& type, const DeclaredType& declared);
/// `nameOf` names each dim that is known and not constant.
DeclaredType declaredTypeOf(const Fact& fact, const std::function<std::string(const Dim&)>& nameOf);
/// As in "float32" or "sequence<int64>".
std::string describeType(const onnx::TypeProto& type);

}  // namespace onnxslim
