#pragma once

#include "transforms/quantize/forms.hpp"

// The numbers of a quantized weight, apart from the operators that carry them.
namespace onnxslim::quantize {

/// Each number of the weight stands for its code times the scale of its block. There are no zero points.
struct Rounded {
  /// int8 at either width, with the dims and the order of `Weight::matrix`.
  Tensor codes;
  /// Never 0. The dims are those of the codes, with the blocks in place of the depth. The type is the form's
  /// `scaleType`, or float32 if they are stored as bytes.
  Tensor scales;
  /// If so, each is a multiple of its channel's unit. The dims are theirs, with 1 in place of the blocks.
  std::optional<Tensor> units;
};

/// These take `Form::codeBits`.
constexpr int highestCode(int bits) { return bits == 7 ? 64 : (1 << (bits - 1)) - 1; }
constexpr int lowestCode(int bits) { return bits == 4 ? -8 : -highestCode(bits); }

/// The scale of a block whose number of the largest magnitude is `extreme`. At 4 bits that gets the code -8 whatever
/// its sign, since one step in eight is too much to leave unused.
constexpr float exactScaleFor(float extreme, int bits) {
  return bits == 4 ? extreme / -8 : (extreme < 0 ? -extreme : extreme) / static_cast<float>(highestCode(bits));
}

/// What is stored of a scale in this type.
double usableScale(float scale, DataType type);

/// Reads the weight once, and gives each block the scale that its largest number needs. The codes are rounded as they
/// are read. Gives nothing if a number is not finite, or so large that its code times its scale might not be.
std::optional<Rounded> roundToNearest(const Weight& weight, const Form& form);

/// The int8 multiples of the units.
Tensor scalesAsBytes(const Rounded& rounded, size_t depthAxis);

}  // namespace onnxslim::quantize
