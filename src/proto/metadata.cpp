#include "proto/metadata.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace onnxslim {
namespace {

constexpr std::string_view kStampKey = "onnxslim-cpp";

/// As in `File "net.py", line 7`, `net.py(7)` and `net.py:7`.
bool namesSourceLine(std::string_view text) {
  constexpr std::string_view kExtension = ".py";
  for (size_t at = text.find(kExtension); at != std::string_view::npos; at = text.find(kExtension, at + 1)) {
    const std::string_view rest = text.substr(at + kExtension.size());
    if (rest.starts_with("\", line ")) return true;
    if (rest.size() > 1 && (rest[0] == '(' || rest[0] == ':') && rest[1] >= '0' && rest[1] <= '9') return true;
  }
  return false;
}

bool isStackTrace(const onnx::StringStringEntryProto& entry) {
  constexpr std::array kWords{"stack_trace", "stacktrace", "traceback"};
  const std::string key = lowerCase(entry.key());
  return std::ranges::any_of(kWords, [&](const char* word) { return key.find(word) != std::string::npos; }) ||
         namesSourceLine(entry.value());
}

/// Visits every part of a model that has a doc string.
class MetadataSweep {
 public:
  explicit MetadataSweep(bool dropsAll) : dropsAll_(dropsAll) {}

  void sweep(onnx::ModelProto& model) const {
    if (dropsAll_) model.clear_doc_string();
    sweep(*model.mutable_graph(), true);
    for (onnx::TrainingInfoProto& training : *model.mutable_training_info()) {
      if (training.has_initialization()) sweep(*training.mutable_initialization());
      if (training.has_algorithm()) sweep(*training.mutable_algorithm());
    }
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      clean(function);
      for (onnx::ValueInfoProto& info : *function.mutable_value_info()) clean(info);
      for (onnx::AttributeProto& attribute : *function.mutable_attribute_proto()) sweep(attribute);
      for (onnx::NodeProto& node : *function.mutable_node()) sweep(node);
    }
  }

 private:
  template <typename Part>
  void clean(Part& part, bool describesModel = false) const {
    if (dropsAll_ || !describesModel || namesSourceLine(part.doc_string())) part.clear_doc_string();
    auto& entries = *part.mutable_metadata_props();
    const auto goes = [&](const onnx::StringStringEntryProto& entry) { return dropsAll_ || isStackTrace(entry); };
    entries.erase(std::ranges::remove_if(entries, goes).begin(), entries.end());
  }

  void sweep(onnx::GraphProto& graph, bool isMain = false) const {
    clean(graph, isMain);
    for (onnx::ValueInfoProto& input : *graph.mutable_input()) clean(input, isMain);
    for (onnx::ValueInfoProto& output : *graph.mutable_output()) clean(output, isMain);
    for (onnx::ValueInfoProto& info : *graph.mutable_value_info()) clean(info);
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) clean(tensor);
    for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) sweep(sparse);
    for (onnx::NodeProto& node : *graph.mutable_node()) sweep(node);
  }

  void sweep(onnx::NodeProto& node) const {
    clean(node);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) sweep(attribute);
  }

  void sweep(onnx::AttributeProto& attribute) const {
    attribute.clear_doc_string();
    if (attribute.has_t()) clean(*attribute.mutable_t());
    if (attribute.has_g()) sweep(*attribute.mutable_g());
    if (attribute.has_sparse_tensor()) sweep(*attribute.mutable_sparse_tensor());
    for (onnx::TensorProto& tensor : *attribute.mutable_tensors()) clean(tensor);
    for (onnx::GraphProto& graph : *attribute.mutable_graphs()) sweep(graph);
    for (onnx::SparseTensorProto& sparse : *attribute.mutable_sparse_tensors()) sweep(sparse);
  }

  void sweep(onnx::SparseTensorProto& sparse) const {
    if (sparse.has_values()) clean(*sparse.mutable_values());
    if (sparse.has_indices()) clean(*sparse.mutable_indices());
  }

  bool dropsAll_;
};

}  // namespace

void dropExportTraces(Skeleton& skeleton) { MetadataSweep(false).sweep(skeleton.proto()); }

void dropAllMetadata(Skeleton& skeleton) { MetadataSweep(true).sweep(skeleton.proto()); }

std::optional<std::string> resultStampOf(const Skeleton& skeleton) {
  for (const onnx::StringStringEntryProto& entry : skeleton.proto().metadata_props()) {
    if (entry.key() == kStampKey) return entry.value();
  }
  return std::nullopt;
}

void setResultStamp(Skeleton& skeleton, std::string_view stamp) {
  auto& entries = *skeleton.proto().mutable_metadata_props();
  const auto found = std::ranges::find_if(entries, [](const auto& entry) { return entry.key() == kStampKey; });
  onnx::StringStringEntryProto& entry = found != entries.end() ? *found : *entries.Add();
  entry.set_key(std::string(kStampKey));
  entry.set_value(std::string(stamp));
}

}  // namespace onnxslim
