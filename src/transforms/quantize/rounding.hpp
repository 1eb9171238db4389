#pragma once

#include "transforms/quantize/forms.hpp"

// The numbers of a quantized weight, apart from the operators that carry them.
namespace onnxslim::quantize {

/// Each number of the weight stands for its code times the scale of its block. There are no zero points.
struct Rounded {
  /// int8 at either width, with the dims and the order of `Weight::matrix`.
  Tensor codes;
  /// Of the form's `scaleType`, and never 0. The dims are those of the codes, with the blocks in place of the depth.
  Tensor scales;
};

/// These take `Form::codeBits`.
constexpr int highestCode(int bits) { return bits == 7 ? 64 : (1 << (bits - 1)) - 1; }
constexpr int lowestCode(int bits) { return bits == 4 ? -8 : -highestCode(bits); }

/// The scale of a block whose number of the largest magnitude is `extreme`.
double scaleFor(float extreme, int bits, DataType type);

/// Reads the weight once, and gives each block the scale that its largest number needs. Gives nothing if a number is
/// not finite, or so large that its code times its scale might not be.
std::optional<Tensor> measureScales(const Weight& weight, const Form& form);

/// A recipe that rounds each number to the nearest code as it is read.
Tensor nearestCodes(const Weight& weight, const Form& form, const Tensor& scales);

}  // namespace onnxslim::quantize
