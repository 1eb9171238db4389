#include "support/min_cut.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <random>

namespace onnxslim::test {
namespace {

TEST(MinCut, BreaksTheCheapestTieOfAChain) {
  MinCut cut(3);
  cut.tie({cut.source(), 0}, 5);
  cut.tie({0, 1}, 4);
  cut.tie({1, 2}, 2);
  cut.tie({2, cut.sink()}, 3);
  EXPECT_EQ(cut.sourceSide(), (std::vector{true, true, false}));
}

TEST(MinCut, PaysOnceForATieOfSeveral) {
  MinCut cut(3);
  cut.tie({cut.source(), 0, 1, 2}, 4);
  for (const size_t vertex : {0U, 1U, 2U}) cut.tie({vertex, cut.sink()}, 2);
  EXPECT_EQ(cut.sourceSide(), (std::vector{false, false, false}));
}

TEST(MinCut, KeepsAnUnbreakableTie) {
  MinCut cut(2);
  cut.tie({cut.source(), 0}, MinCut::kUnbreakable);
  cut.tie({0, 1, cut.sink()}, int64_t{1} << 40);
  EXPECT_EQ(cut.sourceSide(), (std::vector{true, false}));
}

TEST(MinCut, FindsTheSmallestOfTheCheapestSidesInRandomGraphs) {
  constexpr size_t kCount = 7;
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    MinCut cut(kCount);
    std::vector<int64_t> costs(size_t{1} << kCount);  // by the set on the source's side
    for (int tie = 0; tie < 12; ++tie) {
      std::vector<size_t> vertices(2 + random() % 2);
      for (size_t& vertex : vertices) vertex = random() % (kCount + 2);
      const auto cost = static_cast<int64_t>(1 + random() % 4);
      cut.tie(vertices, cost);
      for (size_t side = 0; side < costs.size(); ++side) {
        const auto isInside = [&](size_t vertex) { return vertex == cut.source() || ((side >> vertex) & 1U) != 0; };
        if (std::ranges::any_of(vertices, isInside) && !std::ranges::all_of(vertices, isInside)) costs[side] += cost;
      }
    }
    size_t best = 0;
    for (size_t side = 0; side < costs.size(); ++side) {
      if (std::pair(costs[side], std::popcount(side)) < std::pair(costs[best], std::popcount(best))) best = side;
    }
    std::vector<bool> wanted;
    for (size_t vertex = 0; vertex < kCount; ++vertex) wanted.push_back(((best >> vertex) & 1U) != 0);
    ASSERT_EQ(cut.sourceSide(), wanted) << round;
  }
}

}  // namespace
}  // namespace onnxslim::test
