#pragma once

#include "transforms/quantize/reader_builder.hpp"

namespace onnxslim::quantize {

/// Adds the nodes that undo the basis and the smoothing of weights, around their readers. The model is right again once
/// those read the changed numbers.
class Undoing {
 public:
  explicit Undoing(Model& model) : model_(model) {}

  /// `weight` belongs to the model, and `changed` to the one that this was cloned from. Leaves old nodes unread.
  void add(const Weight& weight, const Weight& changed);
  /// Moves the factors of each smoothing into the norm or the product before it, if nothing else reads that.
  /// The old nodes must have been erased.
  void foldSmoothing();

 private:
  void undoBasis(const Weight& weight, const Basis& basis, const Tensor* smoothing);
  void undoSmoothing(const Weight& weight, const Tensor& factors);

  Model& model_;
  /// Products that read the same value share its Mul.
  std::map<std::tuple<const Graph*, const Value*, const Tensor*, bool>, Value*> smoothed_;
  std::vector<Node*> smoothings_;
};

}  // namespace onnxslim::quantize
