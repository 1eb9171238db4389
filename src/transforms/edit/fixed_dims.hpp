#pragma once

#include "transforms/transform.hpp"

// Changes to dims that the model declares as fixed, and that its constants may therefore rely on.
namespace onnxslim {

struct DimChange {
  size_t input = 0;
  size_t axis = 0;
  int64_t oldSize = 0;
  DeclaredType::Axis wanted;
};

/// Declares the new dims. If some of them are a batch, the graph is rewritten for it. Returns whether that proves the
/// model to take the new shapes. The model's facts are stale afterwards.
bool changeFixedDims(Model& model, const std::vector<DimChange>& changes, TransformResult& result);

}  // namespace onnxslim
