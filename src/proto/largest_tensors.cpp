#include "proto/largest_tensors.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>

namespace onnxslim {
namespace {

struct Collector {
  void add(const std::string& name, const onnx::TensorProto& stub) {
    if (const Tensor* tensor = tensorOf(stub, skeleton.tensors)) found.emplace_back(&name, tensor);
  }

  void add(const onnx::NodeProto& node) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_t()) add(node.output_size() > 0 ? node.output(0) : node.name(), attribute.t());
      if (attribute.has_g()) add(attribute.g());
      for (const onnx::GraphProto& graph : attribute.graphs()) add(graph);
    }
  }

  void add(const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer()) add(tensor.name(), tensor);
    for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer())
      add(sparse.values().name(), sparse.values());
    for (const onnx::NodeProto& node : graph.node()) add(node);
  }

  const Skeleton& skeleton;
  std::vector<std::pair<const std::string*, const Tensor*>> found;
};

}  // namespace

std::vector<TensorSummary> largestTensors(const Skeleton& skeleton, size_t most) {
  Collector collector{skeleton};
  collector.add(skeleton.proto().graph());
  for (const onnx::FunctionProto& function : skeleton.proto().functions()) {
    for (const onnx::NodeProto& node : function.node()) collector.add(node);
  }
  auto& found = collector.found;
  std::ranges::stable_sort(found, std::greater(), [](const auto& entry) { return entry.second->byteSize(); });
  found.resize(std::min(most, found.size()));
  std::vector<TensorSummary> largest;
  for (const auto& [name, tensor] : found)
    largest.push_back({*name, std::string(nameOf(tensor->type())), tensor->dims(), tensor->byteSize()});
  return largest;
}

}  // namespace onnxslim
