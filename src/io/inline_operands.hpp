#pragma once

#include <unordered_set>

#include "proto/skeleton.hpp"

namespace onnxslim {

/// The tensors whose values shape inference may read. It cannot read a data file, and then rejects the model.
/// Also those that ONNX Runtime overwrites, which crashes it on Windows if they lie in a data file.
class InlineOperands {
 public:
  explicit InlineOperands(const Skeleton& skeleton);

  /// `tensor` is an element of the skeleton's table.
  bool contains(const Tensor& tensor) const;

 private:
  std::unordered_set<const Tensor*> others_;
};

}  // namespace onnxslim
