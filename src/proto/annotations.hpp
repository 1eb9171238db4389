#pragma once

#include "ir/model.hpp"

// Reads and edits the encoded fields that the IR otherwise passes through.
namespace onnxslim {

/// The type that the file states for a value whose type nothing can derive.
DeclaredType annotatedType(const Value& value);

/// Forgets the dims that the file states for values inside the model, functions included. Types and ranks stay.
void clearInnerDims(Model& model);

}  // namespace onnxslim
