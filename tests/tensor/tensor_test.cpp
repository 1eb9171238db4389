#include "tensor/tensor.hpp"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>

#include "support/text.hpp"

namespace onnxslim {
namespace {

using enum DataType;

TEST(Tensor, StorageRoundsUpToBytesAndRefusesImpossibleDims) {
  EXPECT_EQ(storageBytes(Int4, Ints{3}), 2U);
  EXPECT_EQ(storageBytes(Uint2, Ints{5}), 2U);
  EXPECT_EQ(storageBytes(Complex128, Ints{}), 16U);
  EXPECT_EQ(storageBytes(Float, Ints{7, 0}), 0U);
  EXPECT_FALSE(storageBytes(String, Ints{1}));
  EXPECT_FALSE(storageBytes(Float, Ints{-1, -1}));
  EXPECT_FALSE(storageBytes(Float, Ints{int64_t{1} << 32, int64_t{1} << 32}));
}

TEST(Tensor, KeepsAllBitsOfIntegersAndStrings) {
  const Ints extremes{INT64_MIN, INT64_MAX, (int64_t{1} << 53) + 1};
  EXPECT_EQ(Tensor::list(extremes).integers(), extremes);
  EXPECT_EQ(Tensor::ofIntegers(Int8, {2}, Ints{-128, 127}).integers(), (Ints{-128, 127}));
  const std::vector<std::string> strings{"", std::string("a\0b", 3), "é"};
  EXPECT_EQ(Tensor::ofStrings({3}, strings).strings(), strings);
}

TEST(Tensor, IsIdenticalOnlyInTypeDimsAndBits) {
  const Tensor zero = Tensor::scalar(Float, 0);
  EXPECT_TRUE(identical(zero, Tensor::scalar(Float, 0)));
  EXPECT_TRUE(identical(Tensor::scalar(Float, NAN), Tensor::scalar(Float, NAN)));
  EXPECT_FALSE(identical(zero, Tensor::scalar(Float, -0.0)));
  EXPECT_FALSE(identical(zero, Tensor::scalar(Int32, 0)));
  EXPECT_FALSE(identical(zero, zero.reshaped({1})));
}

TEST(Tensor, LooksAtItsLastElement) {
  std::vector<double> numbers(100000, 2);
  const Tensor uniform = Tensor::ofNumbers(Float, {100000}, numbers);
  numbers.back() = 3;
  const Tensor almost = Tensor::ofNumbers(Float, {100000}, numbers);
  EXPECT_EQ(uniform.uniformValue(), 2);
  EXPECT_FALSE(almost.uniformValue());
  EXPECT_FALSE(Tensor::list({}).uniformValue());
  EXPECT_FALSE(identical(uniform, almost));
  EXPECT_NE(contentHash(uniform), contentHash(almost));
}

TEST(DataType, KnowsWhichCastsLoseNothing) {
  EXPECT_TRUE(holdsAllValues(Float, Float16));
  EXPECT_TRUE(holdsAllValues(Double, Int32));
  EXPECT_TRUE(holdsAllValues(Int16, Uint8));
  EXPECT_FALSE(holdsAllValues(Float, Int32));
  EXPECT_FALSE(holdsAllValues(Float16, Bfloat16));
  EXPECT_FALSE(holdsAllValues(Bfloat16, Float16));
  EXPECT_FALSE(holdsAllValues(Uint64, Int8));
  EXPECT_FALSE(holdsAllValues(Int64, Float16));
  EXPECT_EQ(largestFinite(Float16), 65504);
}

TEST(DataType, HalvesConvertAsTheCompilersDo) {
  const auto narrowed = [](float number) {
    uint16_t bits = 0;
    encodeNumbers(Float16, std::array{double{number}}, std::as_writable_bytes(std::span(&bits, 1)));
    return bits;
  };
  const auto valueOf = [](uint32_t bits) {
    return static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
  };
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    double number = 0;
    decodeNumbers(Float16, std::as_bytes(std::span(&bits, 1)).first(2), std::span(&number, 1));
    if (std::isnan(valueOf(bits))) {
      ASSERT_TRUE(std::isnan(number) && std::isnan(valueOf(narrowed(valueOf(bits))))) << bits;
      continue;
    }
    ASSERT_EQ(std::bit_cast<uint64_t>(number), std::bit_cast<uint64_t>(double{valueOf(bits)})) << bits;
    const float tie = std::isfinite(valueOf(bits + 1)) ? (valueOf(bits) + valueOf(bits + 1)) / 2 : 65520;
    for (const float probe : {valueOf(bits), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)}) {
      ASSERT_EQ(narrowed(probe), std::bit_cast<uint16_t>(static_cast<_Float16>(probe))) << probe;
    }
  }
}

TEST(Text, EscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(printable("名前 é"), "名前 é");
  EXPECT_EQ(printable("a\n\033[2J"), "a\\x0a\\x1b[2J");
  EXPECT_EQ(printable("\xC2\x9B"), "\\xc2\\x9b");
  EXPECT_EQ(printable(std::string{'\xE2', '\x80', '\xAE'}), "\\xe2\\x80\\xae");
  EXPECT_EQ(printable("\xC0\xAF\xE5"), "\\xc0\\xaf\\xe5");
  EXPECT_EQ(quote(std::string(500, 'a')), "'" + std::string(200, 'a') + "...'");
}

}  // namespace
}  // namespace onnxslim
