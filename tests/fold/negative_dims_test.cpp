#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

/// The checker knows the length of `same` only once slimming has removed the Reshape.
std::string sumWithUndeclaredLength(const std::string& length) {
  return atOpset(17, "g (float[" + length + R"(] x, float[-1] z) => (float[?] y) {
      dims = Shape(x)  same = Reshape(x, dims)  t = Tanh(same)  y = Add(t, z) })");
}

const Trials kLengthTwo{.sizes = {{{"", 2}, {"N", 2}}}};

TEST(ConcealNegativeDim, KeepsTheCheckerFromComparingItWithANumber) {
  const Slimmed slimmed =
      expectRewrite(sumWithUndeclaredLength("2"), {"Add", "Reshape", "Shape", "Tanh"}, {}, kLengthTwo);
  EXPECT_EQ(slimmed.report.rewrites.at("conceal-negative-dim"), 1U);
}

// The checker cannot read an outer constant in a branch, but can once the branch itself stores it.
TEST(ConcealNegativeDim, JudgesTheOriginalAsItsFileStoresIt) {
  const Slimmed slimmed =
      slimSoundly(atOpset(18, R"(g (float[2,2] x, float[-1] z, bool c) => (float[?] y) <int64[1] axis = {0}> {
      sum = If(c) <then_branch = t () => (float[?] a) { a = ReduceSum<keepdims = 0>(x, axis) },
                   else_branch = e () => (float[?] b) { b = ReduceMax<keepdims = 0>(x, axis) }>
      y = Add(sum, z) })"),
                  {}, kLengthTwo);
  EXPECT_EQ(slimmed.report.rewrites.at("conceal-negative-dim"), 1U);
}

TEST(ConcealNegativeDim, LeavesAResultThatTheCheckerPasses) {
  expectRewrite(sumWithUndeclaredLength("N"), {"Add", "Tanh"}, {}, kLengthTwo);
}

TEST(ConcealNegativeDim, LeavesAModelThatTheCheckerRejectedBefore) {
  expectUnchanged(atOpset(17, "g (float[2] x, float[-1] z) => (float[?] y) { y = Add(x, z) }"), {}, kLengthTwo);
}

}  // namespace
}  // namespace onnxslim::test
