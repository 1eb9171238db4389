#include "support/rewrite.hpp"

namespace onnxslim::test {
namespace {

std::string beforeConv(const std::string& nodes, const std::string& attributes = "") {
  return atOpset(17, R"(g (float[N,4,5,5] x, float[4,1,1] Mean, float[6,2,3,3] W)
    => (float[N,6,?,?] y) <float far = {10000}, float[4,1,1] scale = {0.8, 1, 1.2, 1.5}> { )" +
                         nodes + " y = Conv<group = 2" + attributes + ">(a, W) }");
}

TEST(FuseInputAffine, MovesANormalizationIntoAConv) {
  expectRewrite(beforeConv("s = Sub(x, Mean)  a = Div(s, scale)"), {"Conv"});
  expectRewrite(beforeConv("a = Mul(x, scale)", ", pads = [1,1,1,1]"), {"Conv"});
}

TEST(FuseInputAffine, LeavesAnOffsetThatIsPaddedOrLarge) {
  expectDeclined(beforeConv("a = Sub(x, Mean)", ", pads = [0,1,0,0]"), "fuse-input-affine", "padding");
  expectDeclined(beforeConv("a = Sub(x, Mean)", R"(, auto_pad = "SAME_UPPER")"), "fuse-input-affine", "padding");
  expectDeclined(beforeConv("a = Sub(x, far)"), "fuse-input-affine", "digits");
}

TEST(FuseInputAffine, MovesANormAcrossAFlattenIntoAGemm) {
  expectRewrite(atOpset(17, R"(g (float[N,3,2] x, float[3] B, float[3] M, float[4,6] W,
    float[4] C) => (float[N,4] y) <float[3] gain = {1, -1.2, 2}, float[3] variance = {1, 1, 2}> {
    n = BatchNormalization(x, gain, B, M, variance)  f = Flatten(n)  y = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(f, W, C) })"),
                {"Flatten", "Gemm"});
}

TEST(FuseChannelOrder, MovesAPermutationIntoTheFilters) {
  const auto withOrder = [](const std::string& order, const std::string& more = "y = Conv(g, W)") {
    return atOpset(17, "g (float[N,3,4,4] x, float[3,3,1,1] W) => (float[N,3,4,4] y) <int64[3] order = {" + order +
                           "}> { g = Gather<axis = 1>(x, order) " + more + " }");
  };
  expectRewrite(withOrder("1, -1, 0"), {"Conv"});
  expectDeclined(withOrder("0, 0, 2"), "fuse-channel-order", "left out");
  expectDeclined(withOrder("2, 0, 1", "c = Conv(g, W)  y = Mul(c, g)"), "fuse-channel-order", "elsewhere");
}

std::string besideGemm(const std::string& numbers, const std::string& nodes) {
  return atOpset(17, "g (float[N,3] x, float[3,3] W, float[3] B) => (float[N,3] y) <float[3] c = {" + numbers +
                         "}> { " + nodes + " }");
}

TEST(FuseInputAffine, LeavesAFeatureScalerThatWouldRuinQuantizing) {
  const std::string scaled = "s = Div(x, c)  y = Gemm(s, W, B)";
  expectRewrite(besideGemm("50, 70, 90", scaled), {"Gemm"});
  expectDeclined(besideGemm("0.1, 7, 90", scaled), "fuse-input-affine", "could no longer be quantized");
  expectDeclined(besideGemm("200, 200, 200", "s = Sub(x, c)  y = Gemm(s, W, B)"), "fuse-input-affine", "digits");
}

TEST(FuseInputAffine, TakesAnyFactorsForTheColorsOfAPicture) {
  expectRewrite(atOpset(17, R"(g (float[N,3,4,4] x, float[2,3,1,1] W) => (float[N,2,4,4] y)
      <float[3,1,1] c = {0.3, 0.6, 0.01}> { s = Mul(x, c)  y = Conv(s, W) })"),
                {"Conv"});
}

TEST(FuseGemmAffine, LeavesAScalerOfTheOutputsThatWouldRuinQuantizing) {
  expectRewrite(besideGemm("2, 3, 9", "p = Gemm(x, W, B)  y = Mul(p, c)"), {"Gemm"});
  expectDeclined(besideGemm("0.1, 7, 90", "p = Gemm(x, W, B)  s = Mul(p, c)  y = Add(s, B)"), "fuse-gemm-affine",
                 "could no longer be quantized");
}

std::string normOfRows(const std::string& width) {
  const std::string list = "float[" + width + "] ";
  return atOpset(17, "g (float[2,3,5] x, float[5,4] W, " + list + "S, " + list + "B, " + list + "M, " + list +
                         "Var) => (float[2,3,4] y) <int64[2] rows = {-1," + width + R"(}, int64[3] back = {2,3,4}> {
    p = MatMul(x, W)  r = Reshape(p, rows)  n = BatchNormalization(r, S, B, M, Var)  y = Reshape(n, back) })");
}

TEST(FuseLinearAffine, TakesANormBehindAReshape) {
  expectRewrite(normOfRows("4"), {"MatMul", "Add"});
  expectRewrite(normOfRows("2"), {"MatMul", "Add"});
}

TEST(FuseLinearAffine, LeavesANormWhoseChannelsCrossTheColumns) { expectUnchanged(normOfRows("3")); }

TEST(FuseConvAffine, ReachesBehindAReshapeThatKeepsTheChannels) {
  const auto scaled = [](const std::string& dims) {
    return atOpset(17, "g (float[N,2,2,2] x, float[4,2,1,1] W, float[" + dims + R"(] S) => (float[N,4,4] y)
      <int64[3] s = {0,4,4}> { c = Conv(x, W)  r = Reshape(c, s)  y = Mul(r, S) })");
  };
  expectRewrite(scaled("4,1"), {"Conv", "Reshape"});
  expectUnchanged(scaled("4"));
}

std::string besideConv(const std::string& branch) {
  return atOpset(17, R"(g (float[N,4,6,6] x, float[4,2,3,3] W, float[4,2,1,1] V, float[4,2,3,3] U, float[4] S,
    float[4] B, float[4] M, float[4] Var) => (float[N,4,6,6] y) {
    a = Conv<group = 2, pads = [1,1,1,1]>(x, W, B)  )" +
                         branch + "  y = Add(b, a) }");
}

TEST(MergeParallelConvs, JoinsTheBranchesOfARepVggBlock) {
  expectRewrite(besideConv("b = Conv<group = 2>(x, V, S)"), {"Conv"});
  expectRewrite(besideConv("b = BatchNormalization(x, S, B, M, Var)"), {"Conv"});
}

TEST(MergeParallelConvs, LeavesKernelsThatReadOtherPixels) {
  expectDeclined(besideConv("b = Conv<group = 2, pads = [2,2,2,2], dilations = [2,2]>(x, U)"), "merge-parallel-convs",
                 "neither kernel covers");
  expectDeclined(besideConv("b = Conv<group = 2, pads = [2,2,0,0]>(x, U)"), "merge-parallel-convs",
                 "neither kernel covers");
}

TEST(FuseResidualGate, TakesOnlyASumWithTheGatedValue) {
  const auto gated = [](const std::string& addend) {
    return atOpset(17, R"(g (float[N,4,3,3] x, float[N,4,3,3] z, float[4,4,1,1] W, float[4] B) => (float[N,4,3,3] y) {
      c = Conv(z, W, B)  h = HardSigmoid<alpha = 0.7>(c)  m = Mul(x, h)  y = Add(m, )" +
                           addend + ") }");
  };
  expectRewrite(gated("x"), {"Conv", "Clip", "Mul"});
  expectUnchanged(gated("z"));
}

}  // namespace
}  // namespace onnxslim::test
