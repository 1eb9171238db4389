#include <gtest/gtest.h>

#include "graphs/random_graph.hpp"
#include "graphs/sweep.hpp"
#include "onnxslim/onnxslim.hpp"

namespace onnxslim::fuzz {
namespace {

class RandomGraphs : public testing::TestWithParam<uint64_t> {};

constexpr uint64_t kSeedsPerTest = 50;

TEST_P(RandomGraphs, GiveTheSameResultsUnderEachTarget) {
  const Sweep result = sweep(GetParam(), kSeedsPerTest);
  EXPECT_EQ(result.faults, 0U) << "they are printed above";
  EXPECT_GE(result.compared, kSeedsPerTest * 9 / 10) << "the generator makes graphs that do not run";
  EXPECT_GE(listRules().size() - result.idleRules.size(), 8U) << "the generator misses the rules";
}

INSTANTIATE_TEST_SUITE_P(FromSeed, RandomGraphs, testing::Range<uint64_t>(0, 6 * kSeedsPerTest, kSeedsPerTest));

TEST(RandomGraph, DependsOnItsSeedAlone) {
  EXPECT_EQ(makeRandomGraph(5).text, makeRandomGraph(5).text);
  EXPECT_NE(makeRandomGraph(5).text, makeRandomGraph(6).text);
}

}  // namespace
}  // namespace onnxslim::fuzz
