#pragma once

#include <memory>
#include <string>
#include <vector>

#include "onnxslim/report.hpp"
#include "tensor/tensor.hpp"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace onnxslim {

/// A model's protobuf without its weights. Each tensor in it is a stub whose raw_data is an index into `tensors`.
class Skeleton {
 public:
  Skeleton();

  onnx::ModelProto& proto() { return *proto_; }
  const onnx::ModelProto& proto() const { return *proto_; }

  /// Makes `stub` stand for the tensor.
  void link(onnx::TensorProto& stub, Tensor tensor);

  std::vector<Tensor> tensors;

 private:
  std::shared_ptr<onnx::ModelProto> proto_;
};

/// Plain copies share one protobuf, which importing consumes.
Skeleton deepCopy(const Skeleton& skeleton);

/// The tensor that a stub stands for. Null for one of an unknown type that kept its data.
const Tensor* tensorOf(const onnx::TensorProto& stub, const std::vector<Tensor>& tensors);

/// Fills in a tensor with its data.
void embed(onnx::TensorProto& proto, const Tensor& tensor);

/// Everything but the path and the size on disk.
ModelSummary summarize(const Skeleton& skeleton);

/// The names of the outputs of the main graph's nodes.
std::vector<std::string> resultNames(const Skeleton& skeleton);

/// A copy in which these values of the main graph are outputs too.
Skeleton withOutputs(const Skeleton& skeleton, const std::vector<std::string>& names);

/// Why the model must pass through untouched, or empty if it can be rewritten.
std::string whyOpaque(const Skeleton& skeleton);

}  // namespace onnxslim
