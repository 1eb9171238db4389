#include "proto/stamps.hpp"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>

#include "proto/each_node.hpp"
#include "proto/schema.hpp"
#include "tensor/data_type.hpp"

namespace onnxslim {
namespace {

constexpr int64_t kNewestRuntimeIr = 14;
/// The next brought the 6-bit floats, which the reader does not unpack.
constexpr int64_t kNewestIrWithKnownTypes = 13;

struct RevisedOperator {
  std::string_view type;
  int version;
  /// Whether a node that the older version accepts may give other results now.
  bool changesResults = true;
};

constexpr auto kRevised = std::to_array<RevisedOperator>({
    {"CausalConvWithState", 29},        // its state is described anew
    {"Gemm", 29, false},                // its first operand may have any rank
    {"HammingWindow", 29},              // 0.54 in place of 25/46
    {"LinearAttention", 29},            // its heads are grouped anew
    {"MeanVarianceNormalization", 29},  // another formula for the variance, and empty axes mean all
    {"ScatterElements", 29, false},     // a new reduction
    {"ScatterND", 29, false},           // a new reduction, and empty indices
});

const RevisedOperator* findRevision(std::string_view type, int64_t opset) {
  const auto found = std::ranges::find(kRevised, type, &RevisedOperator::type);
  return found != kRevised.end() && opset >= found->version ? &*found : nullptr;
}

/// The runtime takes a reduction that it does not know for none at all.
bool isMisreadByRuntime(const onnx::NodeProto& node, int64_t opset) {
  const RevisedOperator* revised = findRevision(node.op_type(), opset);
  if (revised == nullptr) return false;
  return revised->changesResults || std::ranges::any_of(node.attribute(), [](const onnx::AttributeProto& attribute) {
           return attribute.name() == "reduction" && !isOldScatterReduction(attribute.s());
         });
}

using OpsetList = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

std::vector<const onnx::OperatorSetIdProto*> importsOf(const onnx::ModelProto& model) {
  std::vector<const onnx::OperatorSetIdProto*> imports;
  for (const auto& opset : model.opset_import()) imports.push_back(&opset);
  for (const onnx::FunctionProto& function : model.functions()) {
    for (const auto& opset : function.opset_import()) imports.push_back(&opset);
  }
  return imports;
}

bool isDefaultDomain(const onnx::OperatorSetIdProto& opset) { return canonicalDomain(opset.domain()) == kOnnx; }

bool namesUnknownType(const google::protobuf::Message& message) {
  const auto isNew = [](int64_t type) { return type != 0 && !isKnown(static_cast<DataType>(type)); };
  if (const auto* tensor = dynamic_cast<const onnx::TypeProto::Tensor*>(&message)) return isNew(tensor->elem_type());
  const auto* attribute = dynamic_cast<const onnx::AttributeProto*>(&message);
  constexpr std::array kTypeAttributes{"to", "dtype", "output_dtype"};
  return attribute != nullptr && std::ranges::count(kTypeAttributes, attribute->name()) > 0 && isNew(attribute->i());
}

/// The first unknown thing in the message or in those that it holds.
std::string findUnknown(const google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (!reflection.GetUnknownFields(message).empty()) return "a field of " + std::string(message.GetTypeName());
  if (namesUnknownType(message)) return "a tensor type";
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    const int count = field->is_repeated() ? reflection.FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      std::string found = findUnknown(field->is_repeated() ? reflection.GetRepeatedMessage(message, field, i)
                                                           : reflection.GetMessage(message, field));
      if (!found.empty()) return found;
    }
  }
  return {};
}

bool isBeyondRuntime(const onnx::OperatorSetIdProto& opset) {
  return isDefaultDomain(opset) && opset.version() > kNewestRuntimeOpset;
}

}  // namespace

std::string whyTooNew(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto* opset : importsOf(model)) {
    const auto newest = newestOpset(canonicalDomain(opset->domain()));
    if (newest && opset->version() > *newest)
      return "its opset " + std::to_string(opset->version()) + " is newer than this build's " + std::to_string(*newest);
  }
  const bool mayHoldNews = model.ir_version() > kNewestIrWithKnownTypes || isNewerThanRuntime(model);
  const std::string unknown = mayHoldNews ? findUnknown(model) : "";
  if (unknown.empty()) return {};
  return "it has IR version " + std::to_string(model.ir_version()) + ", and " + unknown +
         " that is newer than this build";
}

bool isRevised(std::string_view type, int64_t opset) { return findRevision(type, opset) != nullptr; }

bool isOldScatterReduction(std::string_view reduction) {
  constexpr std::array<std::string_view, 5> kReductions{"none", "add", "mul", "max", "min"};
  return std::ranges::count(kReductions, reduction) > 0;
}

bool isNewerThanRuntime(const onnx::ModelProto& model) {
  return model.ir_version() > kNewestRuntimeIr ||
         std::ranges::any_of(importsOf(model), [](const auto* opset) { return isBeyondRuntime(*opset); });
}

void stampForRuntime(onnx::ModelProto& model) {
  if (!isNewerThanRuntime(model) || !whyTooNew(model).empty()) return;
  model.set_ir_version(std::min(model.ir_version(), kNewestRuntimeIr));
  const auto lower = [&](OpsetList& opsets) {
    for (onnx::OperatorSetIdProto& opset : opsets) {
      if (!isBeyondRuntime(opset)) continue;
      bool isMisread = false;
      forEachNode(model, [&](const onnx::NodeProto& node) { isMisread |= isMisreadByRuntime(node, opset.version()); });
      if (!isMisread) opset.set_version(kNewestRuntimeOpset);
    }
  };
  lower(*model.mutable_opset_import());
  for (onnx::FunctionProto& function : *model.mutable_functions()) lower(*function.mutable_opset_import());
}

}  // namespace onnxslim
