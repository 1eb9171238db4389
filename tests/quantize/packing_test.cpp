#include "transforms/quantize/packing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "transforms/quantize/rounding.hpp"

namespace onnxslim::quantize {
namespace {

using PackedBytes = std::vector<uint8_t>;

PackedBytes bytesAt(const Tensor& tensor, uint64_t offset, size_t count) {
  PackedBytes bytes(count);
  tensor.source()->read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

PackedBytes allBytesOf(const Tensor& tensor) { return bytesAt(tensor, 0, tensor.byteSize()); }

/// The index of the first byte that differs, or -1. A failure then does not print megabytes.
int64_t firstMismatch(const PackedBytes& actual, const PackedBytes& expected) {
  return actual == expected ? -1 : std::ranges::mismatch(actual, expected).in1 - actual.begin();
}

Tensor randomCodes(const Ints& dims, int bits) {
  std::minstd_rand random(7);
  Bytes codes(dims[0] * dims[1]);
  const int range = highestCode(bits) - lowestCode(bits) + 1;
  for (std::byte& code : codes) code = static_cast<std::byte>(lowestCode(bits) + static_cast<int>(random() % range));
  return {DataType::Int8, dims, ownBytes(std::move(codes))};
}

/// The layout of MatMulNBits, one code at a time.
PackedBytes packedOneByOne(const Tensor& codes, size_t depthAxis, int bits, int blockSize) {
  const PackedBytes stored = allBytesOf(codes);
  const int64_t depth = codes.dims()[depthAxis];
  const int64_t channels = codes.dims()[1 - depthAxis];
  const int64_t filled = (depth + blockSize - 1) / blockSize * blockSize;
  PackedBytes bytes(channels * filled * bits / 8);
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t k = 0; k < filled; ++k) {
      const int64_t index = depthAxis == 0 ? k * channels + channel : channel * depth + k;
      const auto raised = static_cast<uint8_t>((k < depth ? stored[index] : 0) + (1 << (bits - 1)));
      const int64_t bit = (channel * filled + k) * bits;
      bytes[bit / 8] |= raised << bit % 8;
    }
  }
  return bytes;
}

TEST(Packing, Int4HasTheFirstCodeInTheLowHalfAndAZeroAfterAnOddCount) {
  const Tensor packed = packedAsInt4(Tensor::ofNumbers(DataType::Int8, {1, 5}, std::vector<double>{1, -2, -8, 7, -1}));
  EXPECT_EQ(packed.type(), DataType::Int4);
  EXPECT_EQ(packed.dims(), (Ints{1, 5}));
  EXPECT_EQ(allBytesOf(packed), (PackedBytes{0xE1, 0x78, 0x0F}));
}

TEST(Packing, Int4RunsOnAcrossRowsAndTasks) {
  const Tensor codes = randomCodes({301, 1001}, 4);
  const PackedBytes stored = allBytesOf(codes);
  PackedBytes expected((stored.size() + 1) / 2);
  for (size_t i = 0; i < stored.size(); ++i) expected[i / 2] |= (stored[i] & 15U) << i % 2 * 4;
  const Tensor packed = packedAsInt4(codes);
  EXPECT_EQ(firstMismatch(allBytesOf(packed), expected), -1);
  EXPECT_EQ(bytesAt(packed, expected.size() - 3, 3), PackedBytes(expected.end() - 3, expected.end()));
}

TEST(Packing, BlocksAreRaisedByHalfTheRangeAndFilledUpWithZeros) {
  const Tensor columns = Tensor::ofNumbers(DataType::Int8, {3, 2}, std::vector<double>{-8, 1, 7, 2, -1, 3});
  const Tensor rows = Tensor::ofNumbers(DataType::Int8, {2, 3}, std::vector<double>{-8, 7, -1, 1, 2, 3});
  for (const auto& [codes, depthAxis] : {std::pair(columns, 0U), std::pair(rows, 1U)}) {
    const Tensor narrow = packedInBlocks(codes, depthAxis, 4, 16);
    EXPECT_EQ(narrow.dims(), (Ints{2, 1, 8}));
    EXPECT_EQ(allBytesOf(narrow), (PackedBytes{0xF0, 0x87, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88,  //
                                               0xA9, 0x8B, 0x88, 0x88, 0x88, 0x88, 0x88, 0x88}));
    const Tensor wide = packedInBlocks(codes, depthAxis, 8, 16);
    EXPECT_EQ(wide.dims(), (Ints{2, 1, 16}));
    EXPECT_EQ(bytesAt(wide, 0, 4), (PackedBytes{120, 135, 127, 128}));
    EXPECT_EQ(bytesAt(wide, 15, 5), (PackedBytes{128, 129, 130, 131, 128}));
  }
}

// A tile is 128 codes high and at most 8192 wide, in strips of 64.
TEST(Packing, BlocksAreRightAtEveryEdgeOfATile) {
  struct Case {
    Ints dims;
    size_t depthAxis;
    int bits;
    int blockSize;
  };
  for (const auto& [dims, depthAxis, bits, blockSize] :
       {Case{{128, 64}, 0, 4, 32}, Case{{127, 63}, 0, 8, 32}, Case{{129, 65}, 0, 4, 16}, Case{{100, 70}, 0, 8, 256},
        Case{{130, 8192}, 0, 8, 16}, Case{{130, 8192 + 65}, 0, 4, 32}, Case{{3, 2 * 8192 + 1}, 0, 8, 16},
        Case{{2100, 130}, 1, 4, 32}, Case{{65, 129}, 1, 8, 128}}) {
    SCOPED_TRACE(testing::PrintToString(dims));
    const Tensor codes = randomCodes(dims, bits);
    const PackedBytes expected = packedOneByOne(codes, depthAxis, bits, blockSize);
    const Tensor packed = packedInBlocks(codes, depthAxis, bits, blockSize);
    EXPECT_EQ(firstMismatch(allBytesOf(packed), expected), -1);
    const PackedBytes inner(expected.begin() + 301, expected.end() - 203);  // starts and ends within a channel
    EXPECT_EQ(firstMismatch(bytesAt(packed, 301, inner.size()), inner), -1);
  }
}

TEST(Packing, AWeightOfSeveralPiecesStreamsWhole) {
  const Tensor codes = randomCodes({3, 90000}, 8);
  const Tensor packed = packedInBlocks(codes, 0, 8, 48);  // a channel does not divide a piece
  PackedBytes streamed(packed.byteSize());
  int pieces = 0;
  packed.source()->stream([&](uint64_t offset, std::span<const std::byte> piece) {
    std::ranges::copy(piece, std::as_writable_bytes(std::span(streamed)).subspan(offset).begin());
    ++pieces;
  });
  EXPECT_GT(pieces, 1);
  EXPECT_EQ(firstMismatch(streamed, packedOneByOne(codes, 0, 8, 48)), -1);
}

}  // namespace
}  // namespace onnxslim::quantize
