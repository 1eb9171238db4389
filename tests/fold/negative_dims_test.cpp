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

TEST(ConcealNegativeDim, LeavesAResultThatTheCheckerPasses) {
  expectRewrite(sumWithUndeclaredLength("N"), {"Add", "Tanh"}, {}, kLengthTwo);
}

TEST(ConcealNegativeDim, LeavesAModelThatTheCheckerRejectedBefore) {
  expectUnchanged(atOpset(17, "g (float[2] x, float[-1] z) => (float[?] y) { y = Add(x, z) }"), {}, kLengthTwo);
}

}  // namespace
}  // namespace onnxslim::test
