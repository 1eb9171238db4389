#include "transforms/quantize/packing.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "tensor/recipes.hpp"
#include "transforms/quantize/parallel.hpp"

namespace onnxslim::quantize {
namespace {

using Codes = std::vector<uint8_t>;

void readCodes(const Tensor& codes, int64_t first, int64_t count, uint8_t* out) {
  codes.source()->read(static_cast<uint64_t>(first), std::as_writable_bytes(std::span(out, count)));
}

/// The top bit of each code in a byte. Flipping it adds half the range to a code in two's complement.
constexpr unsigned topBits(int bits) { return bits == 4 ? 0x88U : 0x80U; }

/// Of two codes in a byte, the first is the low half.
void packRun(const uint8_t* __restrict codes, int64_t byteCount, int bits, unsigned flipped,
             std::byte* __restrict out) {
  if (bits == 8) {
    for (int64_t i = 0; i < byteCount; ++i) out[i] = static_cast<std::byte>(codes[i] ^ flipped);
    return;
  }
  for (int64_t i = 0; i < byteCount; ++i)
    out[i] = static_cast<std::byte>(((codes[2 * i] & 15U) | unsigned{codes[2 * i + 1]} << 4U) ^ flipped);
}

constexpr int64_t kTileHeight = 128;  // so that each column fills a cache line of its own
constexpr int64_t kStripWidth = 64;

/// Packs each column of a tile into a run of bytes. Going down a column first joins its codes into words, which is done
/// for many columns at once, and leaves a transposition of few large elements. Reads whole strips of columns.
template <unsigned Bits>
void packColumns(const uint8_t* __restrict tile, int64_t height, int64_t width, int64_t runDistance,
                 std::byte* __restrict out) {
  constexpr unsigned kPerWord = 32 / Bits;
  std::array<uint32_t, kTileHeight / kPerWord * kStripWidth> buffer;
  uint32_t* words = buffer.data();
  const int64_t wordCount = height / kPerWord;
  for (int64_t left = 0; left < width; left += kStripWidth) {
    for (int64_t word = 0; word < wordCount; ++word) {
      const uint8_t* codes = tile + word * kPerWord * width + left;
      for (int64_t column = 0; column < kStripWidth; ++column) {
        uint32_t joined = topBits(Bits) * 0x01010101U;
#pragma GCC unroll 8
        for (unsigned i = 0; i < kPerWord; ++i) joined ^= (codes[i * width + column] & ((1U << Bits) - 1)) << i * Bits;
        words[word * kStripWidth + column] = joined;
      }
    }
    for (int64_t column = 0; column < std::min(kStripWidth, width - left); ++column) {
      std::byte* run = out + (left + column) * runDistance;
      for (int64_t word = 0; word < wordCount; ++word)
        std::memcpy(run + word * 4, &words[word * kStripWidth + column], 4);
    }
  }
}

class Int4Source final : public ParallelSource {
 public:
  explicit Int4Source(Tensor codes)
      : ParallelSource((codes.byteSize() + 1) / 2, *codes.source()), codes_(std::move(codes)) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    inParallel(std::ssize(out), kNumbersPerTask / 2, [&](int64_t first, int64_t end) {
      const int64_t firstCode = 2 * (static_cast<int64_t>(offset) + first);
      Codes codes(2 * (end - first));
      readCodes(codes_, firstCode, std::min<int64_t>(std::ssize(codes), codes_.count() - firstCode), codes.data());
      vectorized<packRun>(codes.data(), end - first, 4, 0U, &out[first]);
    });
  }

 private:
  Tensor codes_;
};

class BlockSource final : public ParallelSource {
 public:
  BlockSource(Tensor codes, size_t depthAxis, int bits, int64_t channelBytes)
      : ParallelSource(codes.dims()[1 - depthAxis] * channelBytes, *codes.source(), channelBytes),
        codes_(std::move(codes)),
        depthAxis_(depthAxis),
        bits_(bits),
        channelBytes_(channelBytes),
        depth_(codes_.dims()[depthAxis]),
        filledDepth_(channelBytes * 8 / bits) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const int64_t first = static_cast<int64_t>(offset) / channelBytes_;
    const int64_t skipped = static_cast<int64_t>(offset) % channelBytes_;
    const int64_t count = ceilDivide(skipped + std::ssize(out), channelBytes_);
    if (count * channelBytes_ == std::ssize(out)) return readChannels(first, count, out.data());
    Bytes whole(count * channelBytes_);
    readChannels(first, count, whole.data());
    std::copy_n(whole.begin() + skipped, out.size(), out.begin());
  }

 private:
  void readChannels(int64_t first, int64_t count, std::byte* out) const {
    if (depthAxis_ == 1) {
      return inParallel(count, std::max<int64_t>(1, kNumbersPerTask / depth_), [&](int64_t top, int64_t bottom) {
        readRows(first + top, bottom - top, out + top * channelBytes_);
      });
    }
    constexpr int64_t kWidestTile = 8192;
    const int64_t tilesDown = ceilDivide(filledDepth_, kTileHeight);
    const int64_t tilesPerTask = std::max<int64_t>(1, kNumbersPerTask / kTileHeight / std::max<int64_t>(count, 1));
    inParallel(ceilDivide(count, kWidestTile) * tilesDown, tilesPerTask, [&](int64_t tile, int64_t end) {
      for (; tile < end; ++tile) {
        const int64_t left = tile / tilesDown * kWidestTile;
        const int64_t top = tile % tilesDown * kTileHeight;
        readTile(top, first + left, std::min(kWidestTile, count - left), out + left * channelBytes_ + top * bits_ / 8);
      }
    });
  }

  void readRows(int64_t top, int64_t count, std::byte* out) const {
    Codes codes(count * depth_);
    readCodes(codes_, top * depth_, count * depth_, codes.data());
    Codes filled(filledDepth_);
    for (int64_t row = 0; row < count; ++row) {
      std::copy_n(&codes[row * depth_], depth_, filled.begin());
      vectorized<packRun>(filled.data(), channelBytes_, bits_, topBits(bits_), out + row * channelBytes_);
    }
  }

  void readTile(int64_t top, int64_t left, int64_t width, std::byte* out) const {
    const int64_t columns = codes_.dims()[1];
    const int64_t height = std::min(kTileHeight, filledDepth_ - top);
    const int64_t storedRows = std::clamp<int64_t>(depth_ - top, 0, height);
    const int64_t rowsPerRead = width == columns ? std::max<int64_t>(1, kNumbersPerTask / width) : 1;
    Codes tile(height * width + kStripWidth);
    for (int64_t row = 0; row < storedRows; row += rowsPerRead) {
      readCodes(codes_, (top + row) * columns + left, std::min(rowsPerRead, storedRows - row) * width,
                &tile[row * width]);
    }
    if (bits_ == 4) return vectorized<packColumns<4>>(tile.data(), height, width, channelBytes_, out);
    vectorized<packColumns<8>>(tile.data(), height, width, channelBytes_, out);
  }

  Tensor codes_;
  size_t depthAxis_;
  int bits_;
  int64_t channelBytes_;
  int64_t depth_;
  int64_t filledDepth_;
};

}  // namespace

Tensor packedAsInt4(const Tensor& codes) {
  return fromRecipe(DataType::Int4, codes.dims(), std::make_shared<Int4Source>(codes));
}

Tensor packedInBlocks(const Tensor& codes, size_t depthAxis, int bits, int blockSize) {
  const Ints dims{codes.dims()[1 - depthAxis], ceilDivide(codes.dims()[depthAxis], blockSize), blockSize * bits / 8};
  return fromRecipe(DataType::Uint8, dims, std::make_shared<BlockSource>(codes, depthAxis, bits, dims[1] * dims[2]));
}

}  // namespace onnxslim::quantize
