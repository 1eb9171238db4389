#include "proto/signature.hpp"

#include <algorithm>
#include <map>

#include "proto/schema_of.hpp"
#include "support/text.hpp"

namespace onnxslim {
namespace {

using Formals = std::vector<onnx::OpSchema::FormalParameter>;
/// The element type that each type variable of a schema stands for.
using TypeBindings = std::map<std::string, DataType>;

bool allowsType(const onnx::OpSchema::FormalParameter& formal, const Fact& fact) {
  const std::string tensor = "tensor(" + lowerCase(onnx::TensorProto::DataType_Name(static_cast<int>(fact.type))) + ")";
  const std::string name = fact.isTensor() ? tensor : "seq(" + tensor + ")";
  return std::ranges::any_of(formal.GetTypes(), [&](const std::string* allowed) { return *allowed == name; });
}

std::string whatFormalsLack(const Values& values, const Formals& formals, const std::string& side,
                            TypeBindings& bindings) {
  const bool isVariadic = !formals.empty() && formals.back().GetOption() == onnx::OpSchema::Variadic;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == nullptr) continue;
    if (i >= formals.size() && !isVariadic) return "has no " + side + " number " + std::to_string(i + 1);
    const auto& formal = formals[std::min(i, formals.size() - 1)];
    const Fact& fact = values[i]->fact;
    if (!isKnown(fact.type) || (!fact.isTensor() && fact.kind != Fact::Kind::Sequence)) continue;
    const bool differs =
        formal.GetIsHomogeneous() && bindings.try_emplace(formal.GetTypeStr(), fact.type).first->second != fact.type;
    if (differs || !allowsType(formal, fact)) {
      return "takes no " + std::string(fact.isTensor() ? "" : "sequence of ") + std::string(nameOf(fact.type)) +
             " as its " + side + " '" + formal.GetName() + "'";
    }
  }
  return {};
}

}  // namespace

bool hasAttributeIn(int version, const Node& node, const std::string& attribute) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.type, version, node.domain);
  return schema != nullptr && schema->attributes().contains(attribute);
}

bool holdsDefault(const Node& node, const Attribute& attribute) {
  if (!hasAttributeIn(node.version, node, attribute.name)) return false;
  const onnx::AttributeProto& usual = schemaOf(node)->attributes().at(attribute.name).default_value;
  if (const auto* number = std::get_if<int64_t>(&attribute.content)) return usual.has_i() && usual.i() == *number;
  if (const auto* number = std::get_if<float>(&attribute.content)) return usual.has_f() && usual.f() == *number;
  const auto* text = std::get_if<std::string>(&attribute.content);
  return text != nullptr && usual.has_s() && usual.s() == *text;
}

std::string whatSignatureLacks(const Node& node) {
  const onnx::OpSchema* schema = schemaOf(node);
  if (schema == nullptr) return "does not exist";
  TypeBindings bindings;
  const std::string lack = whatFormalsLack(node.inputs(), schema->inputs(), "input", bindings);
  return !lack.empty() ? lack : whatFormalsLack(node.outputs, schema->outputs(), "output", bindings);
}

int64_t irVersionFor(DataType type) {
  using enum DataType;
  constexpr std::array kFirstTypes{Float8E4M3FN, Uint4, Float4E2M1, Float8E8M0, Uint2};  // of IR versions 9 and up
  const auto newer = std::ranges::count_if(kFirstTypes, [&](DataType first) { return type >= first; });
  return newer > 0 ? 8 + newer : 4;
}

}  // namespace onnxslim
