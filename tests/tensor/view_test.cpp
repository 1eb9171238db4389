#include "tensor/view.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "tensor/spill.hpp"

namespace onnxslim {
namespace {

/// Each element is its own index.
Tensor counting(const Ints& dims, DataType type = DataType::Int32) {
  Ints numbers(static_cast<size_t>(elementCount(dims).value()));
  std::iota(numbers.begin(), numbers.end(), 0);
  return Tensor::ofIntegers(type, dims, numbers);
}

TEST(View, ListsTheIndicesOfEachKindOfMove) {
  const View matrix = View::whole({2, 3});
  EXPECT_EQ(matrix.permuted({1, 0}).indices(), (Ints{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(matrix.sliced(1, 2, 2, -2).indices(), (Ints{2, 0, 5, 3}));
  EXPECT_EQ(matrix.sliced(0, 1, 1, INT64_MAX).indices(), (Ints{3, 4, 5}));
  EXPECT_EQ(matrix.sliced(0, 0, 0).indices(), Ints());
  EXPECT_EQ(View::whole({2, 1}).broadcastTo({2, 2, 2}).indices(), (Ints{0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_EQ(View::whole({2, 1}).tiled({2, 2}).indices(), (Ints{0, 0, 1, 1, 0, 0, 1, 1}));
}

TEST(View, ThatMovesNothingSharesTheBytes) {
  const Tensor tensor = counting({1, 5000});
  EXPECT_EQ(viewed(tensor, View::whole({1, 5000}).permuted({1, 0})).source(), tensor.source());
}

TEST(View, RandomOnesReadTheSameWholeStreamedAndInParts) {
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random()) % limit; };
  for (int trial = 0; trial < 200; ++trial) {
    SCOPED_TRACE(trial);
    Ints dims(static_cast<size_t>(2 + below(3)));
    for (int64_t& dim : dims) dim = 1 + below(dims.size() == 2 ? 200 : 13);
    const DataType type = std::array{DataType::Uint16, DataType::Int32, DataType::Int64}.at(random() % 3);
    Ints permutation(dims.size());
    std::iota(permutation.begin(), permutation.end(), 0);
    std::ranges::shuffle(permutation, random);
    View view = View::whole(dims).permuted(permutation);
    const size_t axis = random() % dims.size();
    const int64_t start = below(view.dims[axis]);
    const int64_t step = 1 + below(2);
    if (trial % 4 == 1) view = view.sliced(axis, start, (view.dims[axis] - 1 - start) / step + 1, step);
    if (trial % 4 == 2) view = view.sliced(axis, start, start / step + 1, -step);
    if (trial % 4 == 3) view = view.tiled(Ints(dims.size(), step));

    const Tensor result = viewed(counting(dims, type), view);
    const Ints expected = view.indices();
    ASSERT_EQ(result.integers(), expected);
    ASSERT_EQ(Tensor(type, view.dims, materialize(*result.source())).integers(), expected);
    const int64_t first = below(result.count());
    const int64_t length = 1 + below(result.count() - first);
    const Tensor part =
        viewed(result.reshaped({result.count()}), View::whole({result.count()}).sliced(0, first, length));
    ASSERT_EQ(part.integers(), Ints(expected.begin() + first, expected.begin() + first + length));
  }
}

TEST(View, StreamsATransposeOfSeveralTiles) {
  const View view = View::whole({1030, 1100}).permuted({1, 0});
  const Tensor streamed(DataType::Int32, view.dims, materialize(*viewed(counting({1030, 1100}), view).source()));
  EXPECT_TRUE(streamed.integers() == view.indices());
}

TEST(IsTransposeOf, ComparesEveryElement) {
  const Tensor matrix = counting({2051, 1030});
  const Tensor transpose = viewed(matrix, View::whole(matrix.dims()).permuted({1, 0}));
  const Bytes bytes = transpose.bytes();
  EXPECT_TRUE(isTransposeOf(matrix, {DataType::Int32, transpose.dims(), ownBytes(bytes)}));
  for (const size_t at : {size_t{0}, bytes.size() / 2, size_t{1024} * 4, size_t{1025} * 4, bytes.size() - 1}) {
    Bytes changed = bytes;
    changed[at] ^= std::byte{1};
    EXPECT_FALSE(isTransposeOf(matrix, {DataType::Int32, transpose.dims(), ownBytes(changed)})) << at;
  }
  EXPECT_FALSE(isTransposeOf(matrix, matrix.reshaped(transpose.dims())));
  EXPECT_FALSE(isTransposeOf(matrix, {DataType::Float, transpose.dims(), ownBytes(bytes)}));
}

}  // namespace
}  // namespace onnxslim
