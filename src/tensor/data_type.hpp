#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace onnxslim {

/// Numbered as in the ONNX format. A model from a newer release may hold other values.
enum class DataType : int32_t {  // NOLINT(performance-enum-size): must hold any number that a file states
  Undefined,
  Float,
  Uint8,
  Int8,
  Uint16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Double,
  Uint32,
  Uint64,
  Complex64,
  Complex128,
  Bfloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Uint4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  Uint2,
  Int2,
};

bool isKnown(DataType type);
std::string_view nameOf(DataType type);
/// 0 for strings and unknown types.
size_t bitsOf(DataType type);
/// 0 unless each element fills a whole number of bytes.
size_t bytesOf(DataType type);
/// One of the four types that ordinary arithmetic runs in.
bool isFloat(DataType type);
/// 8 to 64 bits, signed or not.
bool isInteger(DataType type);
/// The largest finite value of a float type.
double largestFinite(DataType type);
/// The smallest value that a float type holds at full precision.
double smallestNormal(DataType type);
/// The gap between 1 and the next value of a float type.
double epsilonOf(DataType type);
/// Whether every value of `from` survives a cast to `to`.
bool holdsAllValues(DataType to, DataType from);

/// These two take float, integer and boolean types. Numbers must be in an integer type's range to be encoded as it.
void decodeNumbers(DataType type, std::span<const std::byte> bytes, std::span<double> numbers);
void encodeNumbers(DataType type, std::span<const double> numbers, std::span<std::byte> bytes);
/// Rounds what a float cannot hold.
void decodeFloats(DataType type, std::span<const std::byte> bytes, std::span<float> numbers);

/// Exact for all 64 bits, unlike a detour through doubles.
void decodeIntegers(DataType type, std::span<const std::byte> bytes, std::span<int64_t> numbers);
void encodeIntegers(DataType type, std::span<const int64_t> numbers, std::span<std::byte> bytes);

}  // namespace onnxslim
