#include "tensor/recipes.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/spill.hpp"
#include "tensor/view.hpp"

namespace onnxslim {
namespace {

using Numbers = std::vector<double>;

Tensor floats(const Ints& dims, const Numbers& numbers, DataType type = DataType::Float) {
  return Tensor::ofNumbers(type, dims, numbers);
}

Tensor countingFrom(const Ints& dims, double first = 0) {
  Numbers numbers(static_cast<size_t>(elementCount(dims).value()));
  std::iota(numbers.begin(), numbers.end(), first);
  return floats(dims, numbers);
}

/// Reads in pieces that end in the middle of rows, as the writer does.
void expectElements(const Tensor& tensor, const std::function<double(int64_t)>& expected) {
  constexpr int64_t kPiece = 997;
  for (int64_t first = 0; first < tensor.count(); first += kPiece) {
    const View piece = View::whole({tensor.count()}).sliced(0, first, std::min(kPiece, tensor.count() - first));
    int64_t index = first;
    for (const double number : viewed(tensor.reshaped({tensor.count()}), piece).numbers()) {
      ASSERT_EQ(number, expected(index)) << index;
      ++index;
    }
  }
}

class CountedZeros final : public ByteSource {
 public:
  using ByteSource::ByteSource;
  void read(uint64_t, std::span<std::byte> out) const override {
    std::ranges::fill(out, std::byte{});
    bytesRead += out.size();
  }
  mutable uint64_t bytesRead = 0;
};

TEST(Recipes, ConcatenateAlongAnInnerAxis) {
  const Tensor joined =
      concatenated({countingFrom({500, 3}), countingFrom({500, 0}), countingFrom({500, 7}, 10000)}, 1);
  EXPECT_EQ(joined.dims(), (Ints{500, 10}));
  expectElements(joined, [](int64_t i) {
    const int64_t row = i / 10;
    return static_cast<double>(i % 10 < 3 ? row * 3 + i % 10 : 10000 + row * 7 + i % 10 - 3);
  });
}

TEST(Recipes, GatherAlongAMiddleAxis) {
  const Ints indices{4, 0, 4};
  expectElements(gathered(countingFrom({100, 5, 7}), 1, indices, {100, 3, 7}), [&](int64_t i) {
    const int64_t index = i / 21 * 35 + indices[static_cast<size_t>(i / 7 % 3)] * 7 + i % 7;
    return static_cast<double>(index);
  });
}

TEST(Recipes, ScaleEachChannelOfEachGroup) {
  const Numbers factors{1, 2, 4, 0.5, -1, 0};
  // [in, out / group, kernel], as ConvTranspose has it
  expectElements(scaled(countingFrom({40, 3, 25}), {factors, 25, 2}).value(), [&](int64_t i) {
    return static_cast<double>(i) * factors[static_cast<size_t>(i / 1500 * 3 + i / 25 % 3)];
  });
}

TEST(Recipes, ScaleColumnsAndWholeGroups) {
  const Numbers factors{1, 2, 4, 0.5, -1, 0};
  const auto expectChannels = [&](int64_t run, int64_t groups, const std::function<int64_t(int64_t)>& channelOf) {
    expectElements(scaled(countingFrom({3000}), {factors, run, groups}).value(),
                   [&](int64_t i) { return static_cast<double>(i) * factors[static_cast<size_t>(channelOf(i))]; });
  };
  expectChannels(1, 1, [](int64_t i) { return i % 6; });
  expectChannels(1, 3, [](int64_t i) { return i / 1000 * 2 + i % 2; });
  expectChannels(5, 6, [](int64_t i) { return i / 500; });
}

TEST(Recipes, RefuseToScaleOutOfRange) {
  const Tensor half = floats({2}, {1000, 0.01}, DataType::Float16);
  EXPECT_TRUE(scaled(half, {{60, 100}}));
  EXPECT_FALSE(scaled(half, {{100, 1}}));
  EXPECT_FALSE(scaled(half, {{1, 1e-4}}));
  EXPECT_FALSE(scaled(floats({1}, {1e30}), {{1e10}}));
  EXPECT_FALSE(scaled(floats({1}, {0}), {{INFINITY}}));
}

TEST(Recipes, ConvertByRoundingToTheNearestEven) {
  EXPECT_EQ(converted(floats({4}, {2049, 2051, 1e5, -0.5}), DataType::Float16).numbers(),
            (Numbers{2048, 2052, INFINITY, -0.5}));
  EXPECT_EQ(converted(floats({2}, {257, 259}), DataType::Bfloat16).numbers(), (Numbers{256, 260}));
  EXPECT_TRUE(std::isnan(converted(floats({1}, {NAN}), DataType::Bfloat16).numbers()[0]));
}

TEST(Recipes, ReadNothingUntilTheyAreRead) {
  const auto zeros = std::make_shared<CountedZeros>(uint64_t{4} << 32U);
  const Tensor huge(DataType::Float, {65536, 65536}, zeros);
  const Tensor moved = viewed(scaled(huge, {{0.5}}).value(), View::whole(huge.dims()).permuted({1, 0}));
  const Tensor result = converted(concatenated({moved, huge}, 1), DataType::Float16);
  EXPECT_EQ(zeros->bytesRead, 0U);
  Bytes piece(16);
  result.source()->read(0, piece);
  EXPECT_EQ(zeros->bytesRead, 32U);
}

TEST(Recipes, StayShallowHoweverManyAreStacked) {
  Tensor tensor = countingFrom({10000});
  for (int i = 0; i < 101; ++i) tensor = scaled(tensor, {{-1}}).value();
  EXPECT_LE(tensor.source()->depth(), 8);
  expectElements(tensor, [](int64_t i) { return -static_cast<double>(i); });
}

TEST(Spill, KeepsInterleavedResultsApart) {
  const Bytes ones(kLargestInMemory, std::byte{1});
  const Bytes twos(kLargestInMemory, std::byte{2});
  Spill first(2 * kLargestInMemory);
  Spill second(2 * kLargestInMemory);
  for (const uint64_t offset : {kLargestInMemory, uint64_t{0}}) {
    first.write(offset, ones);
    second.write(offset, twos);
  }
  const Ints dims{2 * kLargestInMemory};
  EXPECT_EQ(Tensor(DataType::Uint8, dims, std::move(first).finish()).uniformValue(), 1);
  EXPECT_EQ(Tensor(DataType::Uint8, dims, std::move(second).finish()).uniformValue(), 2);
}

}  // namespace
}  // namespace onnxslim
