#pragma once

#include <unordered_set>
#include <variant>

#include "target/profile.hpp"
#include "transforms/quantize/weights.hpp"

namespace onnxslim::quantize {

/// The operators that hold a quantized weight.
enum class Carrier : uint8_t {
  /// DequantizeLinear before the weight's readers, or after a lookup.
  Dequantize,
  /// The same, but spelled as Cast and Mul, which the consumer folds into a float weight as it loads the model.
  Cast,
  /// MatMulNBits and, at 4 bits, GatherBlockQuantized in place of the readers.
  Blocks,
  /// A product of integers, which finds the range of its input as it runs.
  Dynamic,
  /// DequantizeLinear before a reader whose activations are quantized too, to ranges that calibration has found.
  Static,
};

/// How a weight is stored at one width.
struct Form {
  /// 4 or 8.
  int bits = 8;
  /// How many neighbors in a channel share a scale. The last block may be shorter. Absent if the whole channel does.
  std::optional<int> blockSize;
  Carrier carrier = Carrier::Dequantize;
  /// Each scale is an int8 times a float32 of its channel. The consumer multiplies them as it loads the model.
  bool hasByteScales = false;

  bool multipliesIntegers() const { return carrier == Carrier::Dynamic || carrier == Carrier::Static; }
  /// How many of the bits the codes use. Without VNNI, x86 adds two products of a uint8 and an int8 in 16 bits, which
  /// only codes of 7 bits cannot overflow.
  int codeBits() const { return multipliesIntegers() ? 7 : bits; }
  int64_t blockLength(const Weight& weight) const { return blockSize ? *blockSize : weight.depth(); }
  int64_t blocksPerChannel(const Weight& weight) const { return ceilDivide(weight.depth(), blockLength(weight)); }
  /// Whether a runtime may round what it multiplies by the weight to 8 bits too.
  bool roundsActivations(const Weight& weight) const;
  /// The narrowest type in which a reader computes with the weight.
  DataType scaleType(const Weight& weight) const;
};

/// What decides the forms of a model's weights.
struct FormPolicy {
  const Profile& target;
  /// The model's, which may yet be raised.
  int opset = 0;
  /// The user's choice.
  std::optional<int> blockSize;
  /// It is a decoder with a cache, whose products mostly have one row.
  bool takesTokenByToken = false;
};

/// The best form that the target runs. It has 8 bits if none has 4. If there is none that is smaller than the floats,
/// this gives the reason.
std::variant<Form, std::string> formOf(const Weight& weight, int bits, const FormPolicy& policy);

/// The form in which the weight's layer multiplies integers, if the target has one and that would be faster.
/// `staticWeights` holds the weights of the convolutions that should, and is null if there is no data to find ranges
/// on.
std::optional<Form> integerFormOf(const Weight& weight, const FormPolicy& policy,
                                  const std::unordered_set<const Value*>* staticWeights);

/// Each loses less than the one before it, and needs no higher opset.
std::vector<Form> saferFormsThan(const Form& first, const Weight& weight, const FormPolicy& policy);

/// Whether it is an output head with so many more channels than inputs that a change of basis costs little.
bool isWorthWhitening(const Weight& weight, const Profile& target);

/// The exact size of its codes, its scales and its basis in a file. As floats, it has `weight.matrix.byteSize()`.
uint64_t storedBytes(const Weight& weight, const Form& form);

/// What byte scales save, less what a basis costs.
int64_t bytesBelowPlain(const Weight& weight, const Form& form);

/// The oldest opset that has the operators for it.
int opsetFor(const Weight& weight, const Form& form);

}  // namespace onnxslim::quantize
