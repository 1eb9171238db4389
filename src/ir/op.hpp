#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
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
#define ONNXSLIM_OP(enumerator, type, domain, since, ...) enumerator,
#include "ir/ops.def"
#undef ONNXSLIM_OP
  Count,
};

constexpr size_t kOpCount = static_cast<size_t>(Op::Count);

/// The enumerator for an operator whose schema has this version; `fallback` if there is none.
Op findOp(std::string_view domain, std::string_view type, int version, Op fallback);

std::string_view typeOf(Op op);
std::string_view domainOf(Op op);

/// What kind of operator it is. One may have several traits.
using OpTraits = uint32_t;
/// One input, and each element of the result depends on the same element of it alone.
constexpr OpTraits kUnary = 1U << 0U;
/// Elementwise over all its inputs, which broadcast.
constexpr OpTraits kBroadcasts = 1U << 1U;
constexpr OpTraits kCommutes = 1U << 2U;
constexpr OpTraits kRandom = 1U << 3U;
/// Three degrees of moving data; each includes those before it. See `onlyReshapes`, `onlyLaysOut` and `onlyMoves`.
constexpr OpTraits kReshapes = 1U << 4U;
constexpr OpTraits kLaysOut = 1U << 5U;
constexpr OpTraits kMoves = 1U << 6U;
/// ReduceSum and its kin, which all take `axes` and `keepdims`.
constexpr OpTraits kReduces = 1U << 7U;
constexpr OpTraits kScatters = 1U << 8U;
/// A matrix product.
constexpr OpTraits kMultiplies = 1U << 9U;
constexpr OpTraits kConvolves = 1U << 10U;
/// Pools over a sliding window.
constexpr OpTraits kPools = 1U << 11U;
/// A recurrent layer.
constexpr OpTraits kRecurs = 1U << 12U;
constexpr OpTraits kAttends = 1U << 13U;
/// A norm over the last axes whose second and third outputs are statistics.
constexpr OpTraits kLayerNorm = 1U << 14U;
/// Of an operator without a schema here: it takes float32 or float16, the same for all but its statistics.
constexpr OpTraits kOneFloatType = 1U << 15U;

bool hasAnyTrait(Op op, OpTraits traits);

inline bool isUnary(Op op) { return hasAnyTrait(op, kUnary); }
inline bool broadcasts(Op op) { return hasAnyTrait(op, kBroadcasts); }
inline bool isElementwise(Op op) { return hasAnyTrait(op, kUnary | kBroadcasts); }
inline bool commutes(Op op) { return hasAnyTrait(op, kCommutes); }
inline bool isRandom(Op op) { return hasAnyTrait(op, kRandom); }
inline bool isReduction(Op op) { return hasAnyTrait(op, kReduces); }
inline bool isQuantize(Op op) { return op == Op::QuantizeLinear || op == Op::MsQuantizeLinear; }
inline bool isDequantize(Op op) { return op == Op::DequantizeLinear || op == Op::MsDequantizeLinear; }

/// Keeps the elements and their order, and changes only the shape.
inline bool onlyReshapes(Op op) { return hasAnyTrait(op, kReshapes); }
/// May also reorder or repeat axes.
inline bool onlyLaysOut(Op op) { return hasAnyTrait(op, kReshapes | kLaysOut); }
/// May also pick, join and pad elements. It computes no new number, unless it is a scatter with a reduction.
inline bool onlyMoves(Op op) { return hasAnyTrait(op, kReshapes | kLaysOut | kMoves); }

/// What an input is to its operator.
enum class Role : uint8_t {
  None,
  /// What the operator works on.
  Data,
  Weight,
  Bias,
  /// Added to the data before a norm.
  Skip,
  /// Integers that give a shape, axes, pads or the bounds of a slice.
  Sizes,
  Indices,
  /// Coordinates or scale factors, which may be floats.
  Position,
  Query,
  Key,
  Value,
  /// One flag for each key.
  PaddingMask,
  /// Added to the scores of an attention.
  Addend,
  /// The cache of an attention: in two inputs, or in one that holds both.
  PastKey,
  PastValue,
  Past,
  /// How much of a cache of fixed size is filled.
  PastLength,
};

Role roleOf(Op op, size_t input);
/// The first input with this role.
std::optional<size_t> inputWith(Op op, Role role);

}  // namespace onnxslim
