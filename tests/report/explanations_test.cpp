#include <gtest/gtest.h>

#include "onnxslim/precision.hpp"
#include "onnxslim/report.hpp"

namespace onnxslim {
namespace {

std::string explained(std::vector<NearMiss> misses) {
  Report report;
  report.nearMisses = std::move(misses);
  return formatNearMisses(report);
}

TEST(Explanations, SayWhenThereIsNothing) {
  EXPECT_EQ(explained({}), "No rule came close to applying and then declined.\n");
  EXPECT_EQ(formatKeptNodes({}), "");
}

TEST(Explanations, GroupByRuleAndReasonWithTheMostFrequentFirst) {
  std::vector<NearMiss> misses{{"Add 'a'", "one", "it needs 4 dims"}, {"Add 'b'", "two", "it is too wide"}};
  for (int i = 0; i < 10; ++i) misses.push_back({"Mul 'm" + std::to_string(i) + "'", "two", "it needs 4 dims"});
  EXPECT_EQ(explained(misses), R"(Near misses:
  10  two: it needs 4 dims
        such as Mul 'm0'
   1  one: it needs 4 dims
        at Add 'a'
   1  two: it is too wide
        at Add 'b'
)");
}

TEST(Explanations, GroupReasonsThatDifferInNamesOrShapes) {
  EXPECT_EQ(explained({{"Add 'a'", "one", "the result of Mul 'it's 5' is needed"},
                       {"Add 'b'", "one", "the result of Mul giving 'x' y' is needed"},
                       {"Add 'c'", "one", "the kernel's result is float32[N, 3]"},
                       {"Add 'd'", "one", "the kernel's result is float32[2]"},
                       {"Add 'e'", "one", "the kernel's result is float16[2]"}}),
            R"(Near misses:
  2  one: the result of Mul ... is needed
       such as Add 'a': the result of Mul 'it's 5' is needed
  2  one: the kernel's result is float32[...]
       such as Add 'c': the kernel's result is float32[N, 3]
  1  one: the kernel's result is float16[2]
       at Add 'e'
)");
}

TEST(Explanations, TakeTheLargestNumberAsTheExample) {
  EXPECT_EQ(formatKeptNodes({{"Add 'a'", "its input 'x' reaches 9e+03, too much for fp16"},
                             {"Mul 'b'", "its input 'y' reaches 1.5e+05, too much for fp16"},
                             {"Add 'c'", "its input 'z' reaches 70000, too much for fp16"}}),
            R"(Kept in fp32:
  3  its input ... reaches ..., too much for fp16
       such as Mul 'b': its input 'y' reaches 1.5e+05, too much for fp16

)");
}

TEST(Explanations, KeepAnUnclosedQuoteOrBracket) {
  EXPECT_EQ(explained({{"Add 'a'", "one", "bad [ and '"}}), "Near misses:\n  1  one: bad [ and '\n       at Add 'a'\n");
}

}  // namespace
}  // namespace onnxslim
