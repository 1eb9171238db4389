#include <gtest/gtest.h>

#include "graphs/random_graph.hpp"
#include "graphs/trial.hpp"
#include "support/files.hpp"

namespace onnxslim::fuzz {
namespace {

class RandomGraphs : public testing::TestWithParam<uint64_t> {};

constexpr uint64_t kSeedsPerTest = 75;

TEST_P(RandomGraphs, GiveTheSameResultsUnderEachTarget) {
  const test::TempDir folder;
  uint64_t compared = 0;
  std::map<std::string, uint64_t> rules;
  for (uint64_t seed = GetParam(); seed < GetParam() + kSeedsPerTest; ++seed) {
    Trial trial = tryRandomGraph(seed, folder.path());
    EXPECT_EQ(trial.fault, "") << "seed " << seed << '\n' << makeRandomGraph(seed).text;
    if (trial.refusal.empty()) ++compared;
    rules.merge(trial.rewrites);
  }
  EXPECT_GE(compared, kSeedsPerTest * 9 / 10) << "the generator makes graphs that do not run";
  EXPECT_GE(rules.size(), 8U) << "the generator misses the rules";
}

INSTANTIATE_TEST_SUITE_P(FromSeed, RandomGraphs, testing::Range<uint64_t>(0, 4 * kSeedsPerTest, kSeedsPerTest));

TEST(RandomGraph, DependsOnItsSeedAlone) {
  EXPECT_EQ(makeRandomGraph(5).text, makeRandomGraph(5).text);
  EXPECT_NE(makeRandomGraph(5).text, makeRandomGraph(6).text);
}

}  // namespace
}  // namespace onnxslim::fuzz
