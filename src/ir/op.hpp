#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace onnxslim {

constexpr std::string_view kOnnx;
constexpr std::string_view kMicrosoft = "com.microsoft";

enum class Op : uint8_t {
  /// Nothing is known of it: another domain, or a node that breaks its schema. It may be random or keep state.
  Foreign,
  /// Valid and deterministic, but no rule names it, or not in a version as old as this.
  Standard,
  /// Calls one of the model's own functions.
  Call,
  /// Reads a graph's outputs, which makes them ordinary uses.
  Return,
#define ONNXSLIM_OP(enumerator, type, domain, since, traits) enumerator,
#include "ir/ops.def"
#undef ONNXSLIM_OP
  Count,
};

constexpr size_t kOpCount = static_cast<size_t>(Op::Count);

/// The enumerator for an operator whose schema has this version; `fallback` if there is none.
Op findOp(std::string_view domain, std::string_view type, int version, Op fallback);

std::string_view typeOf(Op op);
std::string_view domainOf(Op op);
/// One input, and each element of the result depends on the same element of it alone.
bool isUnary(Op op);
/// Elementwise over all its inputs, which broadcast.
bool broadcasts(Op op);
inline bool isElementwise(Op op) { return isUnary(op) || broadcasts(op); }
bool commutes(Op op);
bool isRandom(Op op);

inline bool isQuantize(Op op) { return op == Op::QuantizeLinear || op == Op::MsQuantizeLinear; }
inline bool isDequantize(Op op) { return op == Op::DequantizeLinear || op == Op::MsDequantizeLinear; }

/// Keeps the elements and their order, and changes only the shape.
inline bool onlyReshapes(Op op) {
  return op == Op::Reshape || op == Op::Flatten || op == Op::Squeeze || op == Op::Unsqueeze;
}

}  // namespace onnxslim
