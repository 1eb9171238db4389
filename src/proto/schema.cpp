#include "proto/schema.hpp"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <charconv>
#include <deque>

#include "proto/attributes.hpp"
#include "proto/schema_of.hpp"
#include "proto/skeleton.hpp"
#include "proto/types.hpp"

namespace onnxslim {
namespace {

std::optional<Tensor> smallValueOf(const Value& value) {
  constexpr uint64_t kLargest = 4096;
  if (value.constant) return value.constant->byteSize() <= kLargest ? value.constant : std::nullopt;
  const auto elements = value.fact.constantElements();
  const auto dims = value.fact.staticDims();
  return elements && dims ? std::optional(Tensor::ofIntegers(value.type(), *dims, *elements)) : std::nullopt;
}

/// Symbolic dims cross into libonnx as names: their positions in this table.
class DimTable {
 public:
  std::string nameOf(const Dim& dim) {
    const auto index = std::ranges::find(dims_, dim) - dims_.begin();
    if (index == std::ssize(dims_)) dims_.push_back(dim);
    return std::to_string(index);
  }

  Fact factOf(const DeclaredType& declared) const {
    Fact fact{declared.kind, declared.type};
    if (!declared.axes) return fact;
    fact.shape.emplace();
    for (const DeclaredType::Axis& axis : *declared.axes) {
      size_t index = dims_.size();
      std::from_chars(axis.name.data(), axis.name.data() + axis.name.size(), index);
      if (axis.size >= 0) {
        fact.shape->emplace_back(axis.size);
      } else {
        fact.shape->push_back(index < dims_.size() ? dims_[index] : Dim::unknown());
      }
    }
    return fact;
  }

 private:
  Shape dims_;
};

/// Both fields are empty where libonnx lacks what it needs.
struct LibraryAnswer {
  std::vector<onnx::TypeProto> outputs;
  bool rejects = false;
};

/// Of a hidden input, libonnx gets only the type.
LibraryAnswer askLibrary(const Node& node, std::span<const size_t> hiddenInputs, DimTable& table) {
  const onnx::OpSchema* schema = schemaOf(node);
  if (schema == nullptr || !node.subgraphs().empty()) return {};
  onnx::NodeProto proto;
  std::deque<onnx::TypeProto> types;
  std::deque<onnx::TensorProto> tensors;
  std::unordered_map<std::string, onnx::TypeProto*> typesByName;
  std::unordered_map<std::string, const onnx::TensorProto*> tensorsByName;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    const std::string name = input != nullptr ? std::to_string(i) : "";
    proto.add_input(name);
    if (input == nullptr) continue;
    if (!isKnown(input->fact.type)) return {};  // inference functions read types unchecked
    const bool isHidden = std::ranges::binary_search(hiddenInputs, i);
    DeclaredType type = declaredTypeOf(input->fact, [&](const Dim& dim) { return table.nameOf(dim); });
    if (isHidden) type.axes.reset();
    declare(types.emplace_back(), type);
    typesByName[name] = &types.back();
    if (const auto value = isHidden ? std::nullopt : smallValueOf(*input)) {
      embed(tensors.emplace_back(), *value);
      tensorsByName[name] = &tensors.back();
    }
  }
  for (const Value* output : node.outputs) proto.add_output(output != nullptr ? "out" : "");
  for (const Attribute& attribute : node.attributes) {
    if (std::holds_alternative<std::monostate>(attribute.content)) return {};  // it may hold stubs
    encodeAttribute(attribute, *proto.add_attribute(), embed, {});
  }
  try {
    const onnx::ShapeInferenceOptions options;
    onnx::shape_inference::InferenceContextImpl context(proto, typesByName, tensorsByName, {}, options);
    schema->GetTypeAndShapeInferenceFunction()(context);
    schema->CheckInputOutputType(context);
    LibraryAnswer answer;
    for (size_t i = 0; i < node.outputs.size(); ++i) answer.outputs.push_back(*context.getOutputType(i));
    return answer;
  } catch (const std::exception&) {
    return {.rejects = true};
  }
}

}  // namespace

std::optional<int> newestOpset(std::string_view domain) {
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(std::string(domain));
  return found != ranges.end() ? std::optional(found->second.second) : std::nullopt;
}

int64_t irVersionFor(int opset) {
  constexpr std::array kFirstOpsets{9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};  // of IR versions 4 and up
  return 3 + std::ranges::count_if(kFirstOpsets, [&](int first) { return opset >= first; });
}

int schemaVersion(const std::string& domain, const std::string& type, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(type, opset, domain);
  return schema != nullptr && !schema->Deprecated() ? schema->since_version() : 0;
}

std::vector<Fact> inferWithLibrary(const Node& node) {
  DimTable table;
  std::vector<Fact> facts;
  const LibraryAnswer answer = askLibrary(node, {}, table);
  for (const onnx::TypeProto& type : answer.outputs) facts.push_back(table.factOf(declaredTypeOf(type)));
  return facts;
}

bool isRejectedByLibrary(const Node& node, std::span<const size_t> hiddenInputs) {
  DimTable table;
  const LibraryAnswer answer = askLibrary(node, hiddenInputs, table);
  const auto hasNegativeDim = [](const onnx::TypeProto& type) {
    return std::ranges::any_of(type.tensor_type().shape().dim(), [](const auto& dim) { return dim.dim_value() < 0; });
  };
  return answer.rejects || std::ranges::any_of(answer.outputs, hasNegativeDim);
}

}  // namespace onnxslim
