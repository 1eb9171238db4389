#pragma once

#include "ir/model.hpp"
#include "onnxslim/edits.hpp"

namespace onnxslim {

/// Sentences for the user on what an edit did besides what was asked.
using Notes = std::vector<std::string>;

/// Edits a model that has just been imported; it has no facts afterwards either.
/// Throws an Error that does not name the file. The model is then of no further use.
Notes applyEdits(Model& model, const Edits& edits);

/// The part that comes after the passes: drops unused inputs, and declares the output dims that are known by now.
Notes finishEdits(Model& model, const Edits& edits);

}  // namespace onnxslim
