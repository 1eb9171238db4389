#include "tensor/data_type.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace onnxslim {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor bytes are used as the format stores them");

enum class Family : uint8_t { Other, Float, Signed, Unsigned, Bool };

struct Traits {
  std::string_view name;
  size_t bits = 0;
  Family family = Family::Other;
  int digits = 0;       // binary digits of precision, without the sign
  int maxExponent = 0;  // of a float type
};

constexpr auto kTraits = std::to_array<Traits>({
    {"unknown"},
    {"float32", 32, Family::Float, 24, 127},
    {"uint8", 8, Family::Unsigned, 8},
    {"int8", 8, Family::Signed, 7},
    {"uint16", 16, Family::Unsigned, 16},
    {"int16", 16, Family::Signed, 15},
    {"int32", 32, Family::Signed, 31},
    {"int64", 64, Family::Signed, 63},
    {"string"},
    {"bool", 8, Family::Bool, 1},
    {"float16", 16, Family::Float, 11, 15},
    {"float64", 64, Family::Float, 53, 1023},
    {"uint32", 32, Family::Unsigned, 32},
    {"uint64", 64, Family::Unsigned, 64},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, Family::Float, 8, 127},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
});

const Traits& traitsOf(DataType type) { return kTraits.at(isKnown(type) ? static_cast<size_t>(type) : 0); }

class BrainFloat {
 public:
  BrainFloat() = default;
  explicit BrainFloat(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    bits_ = static_cast<uint16_t>(std::isnan(value) ? 0x7FC0U : (wide + 0x7FFFU + ((wide >> 16U) & 1U)) >> 16U);
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16U); }

 private:
  uint16_t bits_;
};

/// The compiler's own _Float16 calls a library function for each number, unless the build is for a newer processor.
class HalfFloat {
 public:
  HalfFloat() = default;
  explicit HalfFloat(float value) {
    const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16U & 0x8000U;
    const float magnitude = std::abs(value);
    const auto wide = std::bit_cast<uint32_t>(magnitude);
    uint32_t narrow = (wide - kBiasGap + 0xFFFU + (wide >> kDropped & 1U)) >> kDropped;  // ties go to the even one
    // Floats just above 0.5 lie as far apart as subnormal halves, so the addition does the rounding.
    if (magnitude < 0x1p-14F) narrow = std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    if (!(magnitude < 0x1p16F)) narrow = std::isnan(value) ? 0x7E00U : kInfinity;
    bits_ = static_cast<uint16_t>(sign | narrow);
  }
  explicit operator float() const {
    const uint32_t narrow = bits_ & 0x7FFFU;
    uint32_t wide = (narrow << kDropped) + (narrow >= kInfinity ? 2 * kBiasGap : kBiasGap);
    if (narrow < 0x400U) wide = std::bit_cast<uint32_t>(static_cast<float>(narrow) * 0x1p-24F);
    return std::bit_cast<float>(wide | (bits_ & 0x8000U) << 16U);
  }

 private:
  static constexpr uint32_t kDropped = 13;  // bits of a float's fraction
  static constexpr uint32_t kBiasGap = (127U - 15U) << 23U;
  static constexpr uint32_t kInfinity = 0x7C00U;

  uint16_t bits_;
};

/// Calls `visit` with a value of the stored type and one of the type through which it converts.
template <typename Visit>
void dispatch(DataType type, Visit visit) {
  switch (type) {
    case DataType::Float:
      return visit(float{}, float{});
    case DataType::Double:
      return visit(double{}, double{});
    case DataType::Float16:
      return visit(HalfFloat{}, float{});
    case DataType::Bfloat16:
      return visit(BrainFloat{}, float{});
    case DataType::Bool:
      return visit(uint8_t{}, bool{});
    case DataType::Int8:
      return visit(int8_t{}, int8_t{});
    case DataType::Int16:
      return visit(int16_t{}, int16_t{});
    case DataType::Int32:
      return visit(int32_t{}, int32_t{});
    case DataType::Int64:
      return visit(int64_t{}, int64_t{});
    case DataType::Uint8:
      return visit(uint8_t{}, uint8_t{});
    case DataType::Uint16:
      return visit(uint16_t{}, uint16_t{});
    case DataType::Uint32:
      return visit(uint32_t{}, uint32_t{});
    case DataType::Uint64:
      return visit(uint64_t{}, uint64_t{});
    default:
      throw std::logic_error("not a numeric type");
  }
}

/// Takes pointers that cannot overlap, so that the compiler vectorises the loop.
template <typename From, typename Via, typename To>
void convert(const std::byte* __restrict from, std::byte* __restrict to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    From source;
    std::memcpy(&source, from + i * sizeof(From), sizeof(From));
    const auto result = static_cast<To>(static_cast<Via>(source));  // NOLINT(bugprone-signed-char-misuse)
    std::memcpy(to + i * sizeof(To), &result, sizeof(To));
  }
}

template <typename Number>
void decode(DataType type, std::span<const std::byte> bytes, std::span<Number> numbers) {
  dispatch(type, [&]<typename Stored, typename Via>(Stored, Via) {
    convert<Stored, Via, Number>(bytes.first(numbers.size() * sizeof(Stored)).data(),
                                 std::as_writable_bytes(numbers).data(), numbers.size());
  });
}

template <typename Number>
void encode(DataType type, std::span<const Number> numbers, std::span<std::byte> bytes) {
  dispatch(type, [&]<typename Stored, typename Via>(Stored, Via) {
    convert<Number, Via, Stored>(std::as_bytes(numbers).data(), bytes.first(numbers.size() * sizeof(Stored)).data(),
                                 numbers.size());
  });
}

}  // namespace

bool isKnown(DataType type) { return type != DataType::Undefined && static_cast<size_t>(type) < kTraits.size(); }
std::string_view nameOf(DataType type) { return traitsOf(type).name; }
size_t bitsOf(DataType type) { return traitsOf(type).bits; }
size_t bytesOf(DataType type) { return bitsOf(type) / 8; }
bool isFloat(DataType type) { return traitsOf(type).family == Family::Float; }

bool isInteger(DataType type) {
  const Family family = traitsOf(type).family;
  return family == Family::Signed || family == Family::Unsigned;
}

double largestFinite(DataType type) { return std::ldexp(2 - epsilonOf(type), traitsOf(type).maxExponent); }
double smallestNormal(DataType type) { return std::ldexp(1.0, 1 - traitsOf(type).maxExponent); }
double epsilonOf(DataType type) { return std::ldexp(1.0, 1 - traitsOf(type).digits); }

bool holdsAllValues(DataType to, DataType from) {
  const Traits& wide = traitsOf(to);
  const Traits& narrow = traitsOf(from);
  if (wide.family == Family::Other || narrow.family == Family::Other) return false;
  if (narrow.family == Family::Float && wide.maxExponent < narrow.maxExponent) return false;
  if (narrow.family == Family::Signed && wide.family == Family::Unsigned) return false;
  return wide.digits >= narrow.digits;
}

void decodeNumbers(DataType type, std::span<const std::byte> bytes, std::span<double> numbers) {
  decode(type, bytes, numbers);
}
void encodeNumbers(DataType type, std::span<const double> numbers, std::span<std::byte> bytes) {
  encode(type, numbers, bytes);
}
void decodeFloats(DataType type, std::span<const std::byte> bytes, std::span<float> numbers) {
  decode(type, bytes, numbers);
}
void decodeIntegers(DataType type, std::span<const std::byte> bytes, std::span<int64_t> numbers) {
  decode(type, bytes, numbers);
}
void encodeIntegers(DataType type, std::span<const int64_t> numbers, std::span<std::byte> bytes) {
  encode(type, numbers, bytes);
}

}  // namespace onnxslim
