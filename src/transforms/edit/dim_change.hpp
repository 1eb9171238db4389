#pragma once

#include "ir/model.hpp"

namespace onnxslim {

/// Another size, or a name, for a dim that an input declares as fixed.
struct DimChange {
  size_t input = 0;
  size_t axis = 0;
  int64_t oldSize = 0;
  DeclaredType::Axis wanted;
};

using DimChanges = std::vector<DimChange>;

/// Gives the inputs these dims, and forgets the dims that the file states for all other values.
void declareDims(Model& model, const DimChanges& changes);

/// The same changes, but to `factor` times the old sizes.
DimChanges withSizesTimes(DimChanges changes, int64_t factor);

/// As in "axis 0 of 'x' and axis 1 of 'state'".
std::string describeAxes(const Model& model, const DimChanges& changes);

}  // namespace onnxslim
