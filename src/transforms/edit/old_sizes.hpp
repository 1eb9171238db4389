#pragma once

#include "transforms/edit/dim_change.hpp"

namespace onnxslim {

/// Throws an Error that names the node if a constant was made for the old size of one of these dims, even where it
/// happens to fit the new one. The model must still declare the old sizes, and stays as it is.
/// Gives the label of the first node behind which shapes are unknown, so that the search is not complete.
std::optional<std::string> requireNoOldSize(Model& model, const DimChanges& changes);

}  // namespace onnxslim
