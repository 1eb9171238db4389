#pragma once

#include "transforms/quantize/choice.hpp"

// Each of these makes the weight's readers compute with the rounded numbers, and leaves the old nodes unread.
// The model must have the opset that the form needs.
namespace onnxslim::quantize {

/// For `Carrier::Dequantize` and `Carrier::Cast`.
void carryInStandardOperators(Model& model, const Weight& weight, const Choice& choice);

/// For `Carrier::Blocks`.
void carryInBlockOperators(Model& model, const Weight& weight, const Form& form, const Rounded& rounded,
                           const Profile& target);

/// Whether `Carrier::Blocks` can serve the reader under this target.
bool takesBlockOperators(const Reader& reader, const Profile& target);

/// Whether a product and a MultiHeadAttention can take the place of this packed Attention.
bool canUnpackAttention(const Node& attention, const Profile& target);

}  // namespace onnxslim::quantize
